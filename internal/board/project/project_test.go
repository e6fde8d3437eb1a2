package project

import "testing"

func TestAProjectsPatternsAddToWhatIsProtected(t *testing.T) {
	p := Project{Protected: []string{"migrations/", "*.sql"}}
	for file, want := range map[string]bool{
		"migrations/1.go": true, "db/Schema.SQL": true, "muster.yaml": true, ".github/workflows/ci.yml": true, "main.go": false,
	} {
		if got := p.Protects(file); got != want {
			t.Errorf("Protects(%q) = %v", file, got)
		}
	}
}
