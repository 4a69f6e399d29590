package fakehub

import (
	"maps"
	"slices"
)

// GitHub has many more templates of each kind, with longer texts.

var gitignoreTemplates = map[string]string{"Go": "*.test\n*.out\ngo.work\n", "Node": "node_modules/\n"}

func (c *call) licenses() []obj {
	return each([][3]string{{"apache-2.0", "Apache-2.0", "Apache License 2.0"}, {"mit", "MIT", "MIT License"}}, func(l [3]string) obj {
		return obj{"key": l[0], "spdx_id": l[1], "name": l[2], "url": c.urls.api + "/licenses/" + l[0], "node_id": "L_" + l[0]}
	})
}

func init() {
	handle(routes{
		"gitignore/get-all-templates": func(*call) any { return slices.Sorted(maps.Keys(gitignoreTemplates)) },
		"gitignore/get-template": func(c *call) any {
			return obj{"name": c.params.str("name"), "source": need(gitignoreTemplates[c.params.str("name")])}
		},
		"licenses/get-all-commonly-used": func(c *call) any { return c.licenses() },
		"licenses/get": func(c *call) any {
			l := find(c.licenses(), func(l obj) bool { return l["key"] == c.params.str("license") })
			need(len(l))
			return l.with(obj{
				"html_url": "http://choosealicense.com/licenses/" + l.str("key") + "/", "featured": true,
				"description": "A permissive license.", "implementation": "Copy the text to a file called LICENSE.",
				"permissions": []string{"commercial-use"}, "conditions": []string{"include-copyright"}, "limitations": []string{"liability"},
				"body": l.str("name") + "\n\nCopyright (c) [year] [fullname]\n",
			})
		},
	})
}
