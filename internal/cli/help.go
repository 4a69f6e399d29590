package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// example gives c its examples. Each is what follows the program's name.
func example(c *cobra.Command, lines ...string) *cobra.Command {
	const lead = "  " + program + " "
	c.Example = lead + strings.Join(lines, "\n"+lead)
	return c
}

// inheritExamples gives each group that has none the first example of each of its commands.
func inheritExamples(c *cobra.Command) {
	var firsts []string
	for _, sub := range c.Commands() {
		inheritExamples(sub)
		if first, _, _ := strings.Cut(sub.Example, "\n"); strings.HasPrefix(first, "  "+program+" ") {
			firsts = append(firsts, first)
		}
	}
	if c.Example == "" {
		c.Example = strings.Join(firsts, "\n")
	}
}

// finishHelp adds cobra's own commands to root, and fills in the examples that are missing.
func finishHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for path, line := range map[string]string{
		"help":                  "help key add",
		"completion bash":       "completion bash > ~/.local/share/bash-completion/completions/" + program,
		"completion zsh":        `completion zsh > "${fpath[1]}/_` + program + `"`,
		"completion fish":       "completion fish > ~/.config/fish/completions/" + program + ".fish",
		"completion powershell": "completion powershell | Out-String | Invoke-Expression",
	} {
		c, _, _ := root.Find(strings.Fields(path)) // they were just added
		example(c, line)
	}
	inheritExamples(root)

	shells, _, _ := root.Find([]string{"completion"})
	shells.Args, shells.RunE = root.Args, root.RunE // a mistyped shell then fails, as any mistyped command does
	usage := root.UsageFunc()
	root.SetUsageFunc(func(c *cobra.Command) error {
		const noise = "[=true|false]" // pflag puts it after every switch
		var text strings.Builder
		out := c.OutOrStderr()
		c.SetOut(&text)
		err := usage(c)
		c.SetOut(out)
		fmt.Fprint(out, strings.ReplaceAll(text.String(), noise, strings.Repeat(" ", len(noise))))
		return err
	})
}
