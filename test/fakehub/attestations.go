package fakehub

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/digitorus/timestamp"
	"github.com/golang/snappy"
)

// Attestations are signed as GitHub's own Sigstore signs those of private
// repositories: by a short-lived certificate, with a signed timestamp and no log.

type signer struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// certify signs template with parent, or with its own new key if parent is nil.
func certify(template *x509.Certificate, parent *signer) *signer {
	s := &signer{template, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent = choose(parent == nil, s, parent)
	s.cert = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent.cert, s.key.Public(), parent.key))))
	return s
}

var sigstore = sync.OnceValues(func() (root, clock *signer) {
	root = certify(&x509.Certificate{
		Subject: pkix.Name{Organization: []string{"GitHub, Inc."}, CommonName: "fakehub root"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	timeStamping := must(asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}}))
	return root, certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: "fakehub timestamps"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: timeStamping}},
	}, root)
})

func trustedRoot(*call) any {
	root, clock := sigstore()
	authority := func(chain ...*signer) []obj {
		return []obj{{
			"certChain": obj{"certificates": each(chain, func(s *signer) obj { return obj{"rawBytes": s.cert.Raw} })},
			"validFor":  obj{"start": root.cert.NotBefore},
		}}
	}
	return media{jsonType, append(must(json.Marshal(obj{
		"mediaType":              "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
		"certificateAuthorities": authority(root), "timestampAuthorities": authority(clock, root),
	})), '\n')}
}

// signStatement returns a bundle. claims are Fulcio's extensions, by the last number of their OID.
func signStatement(identity string, claims map[int]string, statement obj) obj {
	root, clock := sigstore()
	template := &x509.Certificate{
		URIs: []*url.URL{must(url.Parse(identity))}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
	}
	for number, value := range claims {
		template.ExtraExtensions = append(template.ExtraExtensions,
			pkix.Extension{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, number}, Value: must(asn1.MarshalWithParams(value, "utf8"))})
	}
	leaf := certify(template, root)
	const payloadType = "application/vnd.in-toto+json"
	payload := must(json.Marshal(statement.with(obj{"_type": "https://in-toto.io/Statement/v1"})))
	signed := sha256.Sum256(fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload))
	signature := must(ecdsa.SignASN1(rand.Reader, leaf.key, signed[:]))
	stamped := sha256.Sum256(signature)
	stamp := timestamp.Timestamp{HashAlgorithm: crypto.SHA256, HashedMessage: stamped[:], Time: time.Now(), Policy: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 2}}
	return obj{
		"mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
		"verificationMaterial": obj{
			"certificate":               obj{"rawBytes": leaf.cert.Raw},
			"timestampVerificationData": obj{"rfc3161Timestamps": []obj{{"signedTimestamp": must(stamp.CreateResponseWithOpts(clock.cert, clock.key, crypto.SHA256))}}},
		},
		"dsseEnvelope": obj{"payload": payload, "payloadType": payloadType, "signatures": []obj{{"sig": signature}}},
	}
}

func subjectOf(name string, content []byte) obj {
	sum := sha256.Sum256(content)
	return obj{"name": name, "digest": obj{"sha256": hex.EncodeToString(sum[:])}}
}

// attestBuild does what a workflow's attest-build-provenance step does.
func (c *call) attestBuild() any {
	const web = "https://github.com/"
	source := web + c.repo.fullName()
	bundle := signStatement(source+"/.github/workflows/ci.yml@"+heads+c.repo.defaultBranch(),
		map[int]string{8: "https://token.actions.githubusercontent.com", 12: source, 16: web + c.repo.owner.login},
		obj{"subject": []obj{subjectOf(c.in.str("name"), []byte(c.in.str("content")))}, "predicateType": "https://slsa.dev/provenance/v1", "predicate": obj{}})
	return obj{"id": c.store(c.repo, "/attestations/", "", obj{"bundle": bundle}).id}
}

func (c *call) attestRelease(rel *release) obj {
	tag := obj{"uri": "pkg:github/" + c.repo.fullName() + "@" + rel.tag, "digest": obj{"sha1": c.repo.requireCommit(rel.tag)}}
	return signStatement("https://dotcom.releases.github.com", nil, obj{
		"subject":       append([]obj{tag}, each(rel.assets, func(a *asset) obj { return subjectOf(a.name, a.data) })...),
		"predicateType": "https://in-toto.io/attestation/release/v0.1", "predicate": obj{"repository": c.repo.fullName(), "tag": rel.tag},
	})
}

func init() {
	controls["GET /trusted-root"] = trustedRoot
	controls["POST /repos/{owner}/{repo}/provenance"] = (*call).attestBuild
	handle(routes{
		"repos/create-attestation": func(c *call) any { return obj{"id": c.store(c.repo, "/attestations/", "", c.in).id} },
		"repos/list-attestations": func(c *call) any {
			initiator, bundles := "user", each(c.documentsIn(c.repo, "/attestations"), func(d *document) obj { return d.fields.obj("bundle") })
			if c.query.Get("predicate_type") == "release" {
				initiator, bundles = "github", each(where(c.repo.releases, func(rel *release) bool { return !rel.draft }), c.attestRelease)
			}
			need(len(bundles))
			return obj{"attestations": each(bundles, func(bundle obj) obj {
				packed := snappy.Encode(nil, must(json.Marshal(bundle)))
				return obj{"repository_id": c.repo.id, "initiator": initiator, "bundle_url": c.signedURL("attestations", "bundle.json.sn", packed)}
			})}
		},
	})
}
