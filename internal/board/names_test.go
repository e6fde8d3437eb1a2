package board

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestTheNamespaceHasEveryEventOnceAndInOneForm(t *testing.T) {
	source, err := os.ReadFile("names.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared, listed []string
	for _, found := range regexp.MustCompile(`EventName = "(.*)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, string(found[1]))
	}
	form := regexp.MustCompile(`^(ticket|host|fleet|project|tracker|alert|archive)\.[a-z]+(_[a-z]+)?$`)
	for _, m := range Namespace {
		if listed = append(listed, string(m.Name)); !form.MatchString(string(m.Name)) || m.Means == "" {
			t.Errorf("%+v is not a subject, a deed and a meaning", m)
		}
	}
	slices.Sort(declared)
	if slices.Sort(listed); !slices.Equal(declared, slices.Compact(listed)) {
		t.Errorf("declared %v\nlisted %v", declared, listed)
	}
}
