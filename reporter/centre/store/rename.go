package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// renames knows the former names of sites. A name never passes from one site to another.
type renames struct {
	// present is by any name that a renamed site has had, and first by its present one.
	present, first map[string]string
}

func (t *tx) readRenames() renames {
	r := renames{map[string]string{}, map[string]string{}}
	var former, site string
	var first bool
	for range t.query(`SELECT former, site, is_first FROM renames`).each(&former, &site, &first) {
		if r.present[former] = site; first {
			r.first[site] = former
		}
	}
	return r
}

func (r renames) presentName(site string) string { return cmp.Or(r.present[site], site) }

// firstName is what incidents' ids rest on, so that they outlast a renaming.
func (r renames) firstName(site string) string { return cmp.Or(r.first[site], site) }

// ErrFormerName refuses a name that a site no longer has.
var ErrFormerName = errors.New("a former name")

func (w *writer) refuseFormer(name string) {
	if present := w.presentName(name); present != name {
		w.fail(fmt.Errorf("%q is %w of the site %q", name, ErrFormerName, present))
	}
}

// RenameSite moves a site's history to a name that has none. What comes under the old name from then on goes there too.
func (s *Store) RenameSite(ctx context.Context, now time.Time, from, to string) error {
	return s.write(ctx, now, func(w *writer) {
		if w.refuseFormer(from); w.presentName(to) != from {
			w.refuseFormer(to)
		}
		if !w.query(`SELECT 1 FROM sites WHERE site = $1`, from).one(new(int)) {
			w.fail(ErrNotFound)
		} else if w.query(`SELECT 1 FROM sites WHERE site = $1`, to).one(new(int)) {
			w.fail(fmt.Errorf("there is a site %q already, and two histories cannot be joined", to))
		}
		for _, table := range []string{"sites", "streams", "contact", "downtime", "incidents", "mutes", "renames"} {
			w.exec(`UPDATE `+table+` SET site = $2 WHERE site = $1`, from, to)
		}
		w.exec(`INSERT INTO renames VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, from, to, w.first[from] == "")
	})
}

// Names returns every name that a site has had. It fails for a former one.
func (s *Store) Names(ctx context.Context, site string) (names []string, err error) {
	err = s.write(ctx, time.Now(), func(w *writer) {
		w.refuseFormer(site)
		names = []string{site}
		for former, present := range w.present {
			if present == site {
				names = append(names, former)
			}
		}
	})
	return names, err
}
