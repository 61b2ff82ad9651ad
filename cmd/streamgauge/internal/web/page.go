package web

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed page
var pageFiles embed.FS

// contentPolicy lets the page load its own files and call its own API, and never turn text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func page() http.Handler {
	files, _ := fs.Sub(pageFiles, "page") // It fails only for a malformed name.
	return http.FileServerFS(files)
}
