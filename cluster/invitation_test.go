package cluster

import (
	"reflect"
	"testing"
)

func TestTokenSurvivesWrappingButNoOtherChange(t *testing.T) {
	want := Invitation{CAHash: make([]byte, 32), Secret: []byte("sixteen  letters"), Addresses: []string{"192.0.2.1:7400", "[2001:db8::1]:7400"}}
	token := want.Token()
	if got, err := ParseInvitation(" " + token[:40] + "\r\n  " + token[40:] + "\n"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for i := range token {
		for _, bad := range []string{token[:i], token[:i] + token[i+1:], token[:i] + string(token[i]^1) + token[i+1:]} {
			if _, err := ParseInvitation(bad); err == nil {
				t.Errorf("%q was accepted", bad)
			}
		}
	}
}
