package mint

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// sampleSize bytes of text are looked at, at most maxStride apart.
	sampleSize, maxStride = 8, 32
	filterBits            = 14
)

// needles are the forms in which a forge could echo a credential. Only a whole
// one is blanked: if a part were, an agent could have its guesses echoed, and
// learn the credential a byte at a time.
type needles struct {
	forms   [][]byte
	longest int
	// Wherever a form lies in a text, one of the samples taken every stride bytes
	// falls near its start. filter has a bit set for each value that such a sample
	// can have, so that one quick pass serves all the forms.
	stride int
	filter [1 << filterBits / 8]byte
}

// needlesFor returns the needles of the texts, as they are and as forges encode text.
func needlesFor(texts ...string) *needles {
	var forms []string
	for _, text := range texts {
		for _, form := range append(base64Forms(text), text) {
			forms = append(append(forms, form), escapedForms(form)...)
		}
	}
	slices.Sort(forms)
	return newNeedles(slices.Compact(forms))
}

// base64Forms returns the characters that text alone decides, wherever it lies
// in something longer that is encoded. That covers Basic authentication.
func base64Forms(text string) (forms []string) {
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			encoded := alphabet.EncodeToString(append(make([]byte, before), text...))
			forms = append(forms, encoded[(before*8+5)/6:(before+len(text))*8/6])
		}
	}
	return forms
}

var percentEscape = regexp.MustCompile(`%..`)

// escapedForms returns text as it is written in URLs and in JSON.
func escapedForms(text string) []string {
	inQuery, inJSON := url.QueryEscape(text), strings.ReplaceAll(text, `\`, `\\`)
	return []string{
		inQuery, percentEscape.ReplaceAllStringFunc(inQuery, strings.ToLower), strings.ReplaceAll(inQuery, "%2F", "/"), url.PathEscape(text),
		inJSON, strings.ReplaceAll(inJSON, "/", `\/`), strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`).Replace(inJSON),
	}
}

// newNeedles leaves out a form that is short enough to turn up by chance.
func newNeedles(forms []string) *needles {
	n := &needles{stride: maxStride}
	for _, form := range forms {
		if len(form) >= minToken {
			n.forms = append(n.forms, []byte(form))
			n.longest, n.stride = max(n.longest, len(form)), min(n.stride, len(form)-sampleSize+1)
		}
	}
	// Longest first, since blanking a form breaks up any that holds it.
	slices.SortFunc(n.forms, func(a, b []byte) int { return len(b) - len(a) })
	for _, form := range n.forms {
		for at := range n.stride {
			index, bit := filterPlace(form[at:])
			n.filter[index] |= bit
		}
	}
	return n
}

// filterPlace hashes the sample at the start of b.
func filterPlace(b []byte) (index uint64, bit byte) {
	hash := binary.LittleEndian.Uint64(b) * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return hash / 8, 1 << (hash % 8)
}

// blank overwrites every needle in b, and reports whether there was one.
func (n *needles) blank(b []byte) (found bool) {
	for at := 0; at+sampleSize <= len(b); at += n.stride {
		if index, bit := filterPlace(b[at:]); n.filter[index]&bit != 0 {
			found = n.blankNear(b, at) || found
		}
	}
	return found
}

// blankNear overwrites the needles that start in the stride up to sample.
func (n *needles) blankNear(b []byte, sample int) (found bool) {
	for start := max(0, sample-n.stride+1); start <= sample; start++ {
		for _, form := range n.forms {
			if b[start] == form[0] && bytes.HasPrefix(b[start:], form) {
				copy(b[start:], bytes.Repeat([]byte("*"), len(form)))
				found = true
			}
		}
	}
	return found
}

func (n *needles) blankString(s string) string {
	if len(s) < minToken {
		return s
	}
	var usual [256]byte // spares most headers an allocation
	if b := append(usual[:0], s...); n.blank(b) {
		return string(b)
	}
	return s
}

func (n *needles) blankError(err error) error {
	if clean := n.blankString(err.Error()); clean != err.Error() {
		return errors.New(clean)
	}
	return err
}

// unfinished returns the length of the longest end of b that starts a needle.
func (n *needles) unfinished(b []byte) (longest int) {
	for _, form := range n.forms {
		for tail := b[max(0, len(b)-len(form)+1):]; len(tail) > longest; tail = tail[1:] {
			at := bytes.IndexByte(tail, form[0])
			if at < 0 {
				break
			}
			if tail = tail[at:]; bytes.HasPrefix(form, tail) {
				longest = max(longest, len(tail))
			}
		}
	}
	return longest
}

// filterText is the filter for any stream.
func (n *needles) filterText(chunk []byte, last bool) (cleared int) {
	if n.blank(chunk); last {
		return len(chunk)
	}
	return len(chunk) - n.unfinished(chunk)
}
