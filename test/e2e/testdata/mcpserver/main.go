// Command mcpserver stands in for GitHub's MCP server, and finds its token and
// makes its client as that does. For each line "OWNER REPO TITLE" of its input
// it opens an issue, and answers with a line.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/google/go-github/v62/github"
)

func main() {
	client := github.NewClient(nil).WithAuthToken(os.Getenv("GITHUB_PERSONAL_ACCESS_TOKEN"))
	for {
		var owner, repo, title string
		if _, err := fmt.Scanln(&owner, &repo, &title); err != nil {
			return
		}
		issue, _, err := client.Issues.Create(context.Background(), owner, repo, &github.IssueRequest{Title: &title})
		fmt.Println(issue.GetHTMLURL(), err)
	}
}
