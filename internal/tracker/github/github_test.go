package github

import (
	"testing"

	"muster/internal/ledger"
)

func TestOnlyARepositoryOnGitHubImpliesItsAPI(t *testing.T) {
	for repo, implied := range map[string]bool{
		"git@github.com:acme/shop.git":           true,
		"https://GitHub.com/acme/shop":           true,
		"ssh://git@ssh.github.com:443/acme/shop": true,
		"git@git.acme.example:acme/shop.git":     false,
		"https://github.com.acme.example/a/shop": false,
		"https://acme.example/github.com/a/shop": false,
	} {
		if err := settle(&ledger.Connection{}, repo); (err == nil) != implied {
			t.Errorf("%s gives %v", repo, err)
		} else if err := settle(&ledger.Connection{Repo: repo}, "/srv/shop.git"); (err == nil) != implied {
			t.Errorf("--repo %s gives %v", repo, err)
		} else if err := settle(&ledger.Connection{API: "https://acme.example/api/v3"}, repo); err != nil {
			t.Errorf("with an API, %s gives %v", repo, err)
		}
	}
}
