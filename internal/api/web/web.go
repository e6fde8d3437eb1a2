// Package web is the page that every host serves. It is plain modules with no build step, and holds no
// rules: it draws what the API says, and offers what the API offers. It builds every node from text, and its policy allows no other way.
package web

import (
	"cmp"
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var static embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Patterns are the routes that Serve answers.
var Patterns = []string{"GET /{$}", "GET /static/{file}"}

// Serve answers with the page or one of its files, none of which holds anything of the fleet's.
func Serve(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cache-Control": "no-cache",
		"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	files, _ := fs.Sub(static, "static") // which is there
	http.ServeFileFS(w, r, files, cmp.Or(r.PathValue("file"), "index.html"))
}
