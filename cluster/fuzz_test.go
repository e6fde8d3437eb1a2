package cluster

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"

	"muster/internal/board"
	"muster/ownership"
)

func checkInvitation(t *testing.T, token string) (Invitation, bool) {
	t.Helper()
	v, err := ParseInvitation(token)
	if err != nil {
		if e := board.AsError(err); e.Code != board.ValidationFailed || e.Hint == "" {
			t.Fatalf("refused with %+v", e)
		}
		return v, false
	}
	if len(v.CAHash) != 32 || len(v.Secret) != secretSize || len(v.Addresses) == 0 {
		t.Fatalf("accepted %+v", v)
	}
	if again, err := ParseInvitation(v.Token()); err != nil || !reflect.DeepEqual(again, v) {
		t.Fatalf("%+v came back as %+v, %v", v, again, err)
	}
	return v, true
}

// The addresses are also wrapped in a token, since mutation alone would never get past the checksum.
func FuzzInvitation(f *testing.F) {
	token := func(addresses string) string {
		return Invitation{make([]byte, 32), make([]byte, secretSize), []string{addresses}}.Token()
	}
	for _, seed := range []string{"192.0.2.1:7400 [2001:db8::1]:7400", "", " ", invitationPrefix, token("a.example:7400")} {
		f.Add(seed, uint(20))
	}
	f.Fuzz(func(t *testing.T, text string, at uint) {
		checkInvitation(t, text)
		whole, want := token(text), strings.Fields(text)
		at %= uint(len(whole))
		if v, ok := checkInvitation(t, whole[:at]+"\r\n "+whole[at:]); ok != (len(want) > 0) || !slices.Equal(v.Addresses, want) {
			t.Fatalf("the addresses %q came back as %q", want, v.Addresses)
		}
	})
}

func FuzzGossipNotes(f *testing.F) {
	const first, later = `{"v":1,"name":"a","started":5,"edition":1}`, `{"v":1,"name":"a","started":5,"edition":2,"stalled":true}`
	for _, seed := range []string{later, `{"v":1,"edition":3,"leaving":true}`, `{"v":1,"edition":-1}`, `{"v":2}`, `{"v":1,"edition":"x"}`, "null", ""} {
		f.Add([]byte(first), []byte(seed))
		f.Add([]byte(seed), []byte(later))
	}
	f.Fuzz(func(t *testing.T, announcement, reply []byte) {
		read := func(data []byte) (n note, ok bool) {
			err := json.Unmarshal(data, &n)
			return n, err == nil && n.Format == noteFormat
		}
		h, node := newHeard(), &memberlist.Node{Name: "a@1", Meta: announcement}
		h.NotifyJoin(node)
		h.hear(node, reply, answered)
		words, _ := h.latest()
		want, readable := read(announcement)
		if !readable {
			if len(words) > 0 {
				t.Fatalf("a node that never announced itself is heard: %+v", words)
			}
			return
		}
		if newer, ok := read(reply); ok && newer.Edition > want.Edition {
			want = newer
		}
		if w := words[want.ID]; w.note != want || w.audible() == want.Leaving || (w.sight == ownership.Alive) != (!want.Leaving && !want.Stalled) {
			t.Fatalf("heard %+v, want %+v", w, want)
		}
		if again, _ := read(want.encode()); !bytes.Equal(again.encode(), want.encode()) {
			t.Fatalf("%+v came back as %+v", want, again)
		}
		h.NotifyLeave(node)
		h.hear(node, reply, answered)
		if words, _ = h.latest(); words[want.ID].audible() {
			t.Fatalf("a node that was missed is still heard: %+v", words)
		}
	})
}
