package linear

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func FuzzWebhook(f *testing.F) {
	sign := func(body, key string) string {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(body))
		return hex.EncodeToString(mac.Sum(nil))
	}
	for _, age := range []int64{0, 59_999, 60_000, -60_000, math.MaxInt64, math.MinInt64} {
		f.Add("an issue", "00", age)
	}
	f.Add("", "x", int64(0))
	f.Fuzz(func(t *testing.T, data, signature string, age int64) {
		synctest.Test(t, func(t *testing.T) {
			accepts := func(body, signature string) bool {
				return Adapter.Signed(http.Header{"Linear-Signature": {signature}}, []byte(body), "key")
			}
			body := fmt.Sprintf(`{"webhookTimestamp":%d,"data":"%x"}`, time.Now().UnixMilli()-age, data)
			right := sign(body, "key")
			if fresh := -60_000 < age && age < 60_000; accepts(body, right) != fresh {
				t.Fatalf("at an age of %d ms, accepted is %v", age, !fresh)
			}
			for _, given := range []string{signature, right + signature, "", sign(body, "other")} {
				if !strings.EqualFold(given, right) && accepts(body, given) {
					t.Fatalf("the signature %q is accepted", given)
				}
			}
			if accepts(body+" ", right) || accepts(data, right) {
				t.Fatal("the signature is not bound to the body")
			}
		})
	})
}
