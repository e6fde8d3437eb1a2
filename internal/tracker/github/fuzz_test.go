package github

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"testing"
)

func FuzzWebhook(f *testing.F) {
	sign := func(body, key string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(body))
		return "sha256=" + hex.EncodeToString(mac.Sum(nil))
	}
	for _, signature := range []string{"", "sha256=", "sha1=00", sign("{}", "key"), sign("{}", "key")[:39], sign("{}", "")} {
		f.Add("{}", signature)
	}
	f.Fuzz(func(t *testing.T, body, signature string) {
		accepts := func(body, signature string) bool {
			return Adapter.Signed(http.Header{"X-Hub-Signature-256": {signature}}, []byte(body), "key")
		}
		right := sign(body, "key")
		if accepts(body, signature) && !strings.EqualFold(signature, right) {
			t.Fatal("a wrong signature is accepted")
		}
		if !accepts(body, right) || accepts(body+" ", right) || accepts(body, sign(body, "other")) || Adapter.Signed(http.Header{}, []byte(body), "key") {
			t.Fatal("the signature is not bound to the body and the key")
		}
	})
}
