package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/wardyn-broker/wardyn-broker/test/tap"
)

// canaries finds a world's secrets in any text. It shares no code with the
// scrubber, and looks for a piece of each, so it also finds one that was cut short.
type canaries struct {
	// forms maps each way of writing a piece to the name of its secret.
	forms map[string]string
	// planted has the paths at which the test itself has put a secret.
	planted sync.Map
}

// canariesOf watches the PAT, the App's private key, and every token that the hub mints.
func canariesOf(h *hub) *canaries {
	h.t.Helper()
	pem, err := os.ReadFile(h.AppKeyFile)
	check(h.t, err)
	private := strings.Split(string(pem), "\n")[12] // the first lines hold the public key
	der, err := base64.StdEncoding.DecodeString(private)
	check(h.t, err)
	c := &canaries{forms: map[string]string{string(der[:16]): "the App's key"}}
	c.watch("the PAT", h.PAT[4:])
	c.watch("the App's key", private)
	c.watch("a minted token", fmt.Sprintf("ghs_%d_eyJ", h.AppID))
	return c
}

// watch adds a secret. Call it before the world's commands run.
func (c *canaries) watch(name, secret string) {
	piece := secret[:min(len(secret), 21)]
	forms := []string{piece}
	for skip := range 3 {
		// At any offset, whole groups of three bytes start within the first three.
		groups := []byte(piece[skip : len(piece)-(len(piece)-skip)%3])
		forms = append(forms, base64.StdEncoding.EncodeToString(groups), base64.URLEncoding.EncodeToString(groups))
	}
	for _, form := range forms {
		escaped := url.QueryEscape(form)
		c.forms[form], c.forms[escaped], c.forms[strings.NewReplacer("%2B", "%2b", "%2F", "%2f").Replace(escaped)] = name, name, name
	}
	c.forms[escapeAll("%%%02X", piece[:10])], c.forms[escapeAll("%%%02x", piece[:10])] = name, name
}

func escapeAll(format, text string) (escaped string) {
	for _, b := range []byte(text) {
		escaped += fmt.Sprintf(format, b)
	}
	return escaped
}

// find names a secret that is in text, or returns "".
func (c *canaries) find(text string) string {
	for form, name := range c.forms {
		if strings.Contains(text, form) {
			return name
		}
	}
	return ""
}

// maxSearched leaves out the large files with which some tests fill a disk or a pack.
const maxSearched = 32 << 20

// findInFiles says which files below the folders hold a secret. It leaves out
// the forges' own, and git's sample hooks, which are most of a checkout.
func (c *canaries) findInFiles(folders ...string) (found []string, searched int) {
	for _, folder := range folders {
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				if _, err := os.Stat(path + "/fakehub.json"); err == nil {
					return filepath.SkipDir
				}
			}
			if _, planted := c.planted.Load(path); err != nil || planted || !entry.Type().IsRegular() || strings.HasSuffix(path, ".sample") {
				return nil //nolint:nilerr // a file may go while it is looked at
			}
			if info, err := entry.Info(); err == nil && (info.Size() <= maxSearched || strings.HasPrefix(entry.Name(), "state.db")) {
				content, _ := os.ReadFile(path)
				if name := c.find(string(content)); name != "" {
					found = append(found, path+" holds "+name)
				}
				searched++
			}
			return nil
		})
	}
	return found, searched
}

// findInReplies says which replies hold a secret, of those that a tap has copied to path.
func (c *canaries) findInReplies(path string) (found []string) {
	copied, _ := os.ReadFile(path) // a home without a tap makes no file
	for reply := range strings.SplitSeq(string(copied), tap.Separator) {
		if name := c.find(reply); name != "" {
			request, _, _ := strings.Cut(reply, "\n")
			found = append(found, "the reply to "+request+" holds "+name)
		}
	}
	return found
}

func (w *world) noSecretIn(where, text string) {
	w.t.Helper()
	if w.hub == nil {
		return
	}
	if name := w.hub.secrets.find(text); name != "" {
		w.t.Errorf("%s holds %s", where, name)
	}
}

// noSecretInFiles covers the state with its audit log, the logs, the checkouts
// and the home folders. A test that needs a secret in a file puts it there with write.
func (w *world) noSecretInFiles() (searched int) {
	w.t.Helper()
	folders := []string{w.root}
	if !strings.HasPrefix(w.state, w.root+"/") {
		folders = append(folders, w.state)
	}
	found, searched := w.hub.secrets.findInFiles(folders...)
	for _, leak := range found {
		w.t.Error(leak)
	}
	return searched
}
