package sandbox

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wardyn-broker/wardyn-broker/internal/checkout"
)

// These settings are harmless to bring in from the user's own configuration,
// though a checkout may not gain them.
var (
	carriedFiles = []string{"core.excludesfile", "core.attributesfile", "commit.template", "http.sslcainfo", "http.*.sslcainfo"}
	alsoCarried  = []string{"http.proxy", "http.*.proxy", "protocol.*.allow", "lfs.fetchinclude", "lfs.fetchexclude"}
)

// systemGitConfig returns the sandbox's /etc/gitconfig, and the host's files
// that it names.
func (s Spec) systemGitConfig(settings []checkout.Setting) (content []byte, files []string) {
	var out []checkout.Setting
	for _, setting := range settings {
		pattern := setting.Pattern()
		switch {
		case ofCheckout(setting):
			continue
		case checkout.HoldsCredential(setting.Key) || checkout.HoldsCredential(setting.Value):
			continue
		case strings.HasPrefix(pattern, "http.*.") && s.httpsForm(setting.Subsection()) != "":
			continue
		case pattern == "url.*.insteadof" || pattern == "url.*.pushinsteadof":
			if s.httpsForm(setting.Subsection()) != "" || s.httpsForm(setting.Value) != "" {
				continue
			}
		case slices.Contains(carriedFiles, pattern):
			setting.Value = s.expandHome(setting.Value)
			files = append(files, setting.Value)
		case strings.HasPrefix(pattern, "alias."):
			if strings.HasPrefix(strings.TrimSpace(setting.Value), "!") {
				continue
			}
		case strings.HasSuffix(pattern, "gpgsign") || !setting.Harmless() && !slices.Contains(alsoCarried, pattern):
			continue
		}
		out = append(out, setting)
	}
	if s.Checkout != nil {
		root := s.Checkout.Root
		out = append(out, checkout.Setting{Key: "safe.directory", Value: root}, checkout.Setting{Key: "safe.directory", Value: root + "/*"})
	}
	files = append(files, s.expandHome("~/.config/git/ignore"), s.expandHome("~/.config/git/attributes"))
	return checkout.Format(slices.Concat(out, s.unsignedSettings(settings), s.routingSettings(settings, []string{""}))), files
}

// routingSettings ends by including the run's own file. Before that it turns
// each of the user's URL rewrites that leads to a brokered host into one that
// leads there over https, once for each suffix.
func (s Spec) routingSettings(settings []checkout.Setting, suffixes []string) []checkout.Setting {
	var out []checkout.Setting
	for _, setting := range settings {
		name, isRewrite := strings.CutPrefix(setting.Pattern(), "url.*.")
		base := s.httpsForm(setting.Subsection())
		if !isRewrite || base == "" || checkout.HoldsCredential(setting.Value) {
			continue
		}
		for _, suffix := range suffixes {
			out = append(out, checkout.Setting{Key: "url." + base + suffix + "." + name, Value: setting.Value + suffix})
		}
	}
	if file := getenv(s.Environ, "GIT_SSL_CAINFO"); file != "" {
		out = append(out, checkout.Setting{Key: "http.sslcainfo", Value: file})
	}
	return append(out, checkout.Setting{Key: "include.path", Value: filepath.Join(Inside(s.Kind, s.RunDir), "gitconfig")})
}

var (
	schemeURL = regexp.MustCompile(`^[a-z+]+://(?:[^/]*@)?([^/]+)(.*)$`)
	scpURL    = regexp.MustCompile(`^(?:[^/]*@)?([^/:]+):/?(.*)$`)
)

// httpsForm returns the https spelling of the start of a URL on a brokered
// host, without any user name or password. For other hosts it returns "".
func (s Spec) httpsForm(url string) string {
	var host, rest string
	if m := schemeURL.FindStringSubmatch(url); m != nil {
		host, rest = m[1], m[2]
	} else if m := scpURL.FindStringSubmatch(url); m != nil {
		host, rest = m[1], "/"+m[2]
	}
	for _, brokered := range s.Hosts {
		if hostname(brokered) == hostname(host) {
			return "https://" + brokered + rest
		}
	}
	return ""
}

func (s Spec) expandHome(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return s.userHome() + path[1:]
	}
	return path
}
