package web

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed page
var pageFiles embed.FS

// Page serves one of the folders in page/, and under /shared/ what the two have in common.
func Page(folder string) http.Handler {
	// These fail only for a malformed name.
	own, _ := fs.Sub(pageFiles, "page/"+folder)
	all, _ := fs.Sub(pageFiles, "page")
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(own))
	mux.Handle("/shared/", http.FileServerFS(all))
	return mux
}
