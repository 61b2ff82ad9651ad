// Package credentials describes a device that may connect to the built-in broker.
package credentials

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"
)

const (
	// hashCost is as high as lets 5,000 devices log in on one core well within a minute after a
	// restart. BenchmarkLogin in package ingest measures it.
	hashCost = 6
	// MaxPassword is the most bytes that bcrypt reads.
	MaxPassword = 72
)

// Device is one login, with what it may publish.
type Device struct {
	// Name is the user name or the certificate's common name, and the deviceNum it may publish for.
	Name string `json:"name"`
	// Hash is the password's bcrypt hash. Without one, the device needs a client certificate.
	Hash string `json:"hash,omitempty"`
	// Grants are further deviceNums that it may publish for, in sorted order.
	Grants []string `json:"grants,omitempty"`
	// GrantAll lets it publish for any deviceNum.
	GrantAll bool `json:"grantAll,omitempty"`
}

// MayPublish reports whether the device may publish samples of deviceNum.
func (d *Device) MayPublish(deviceNum string) bool {
	if d.GrantAll || deviceNum == d.Name {
		return true
	}
	_, granted := slices.BinarySearch(d.Grants, deviceNum)
	return granted
}

// SetPassword keeps a salted hash of the password.
func (d *Device) SetPassword(password string) error {
	if password == "" || len(password) > MaxPassword {
		return fmt.Errorf("the password for %q must have 1 to %d bytes", d.Name, MaxPassword)
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), hashCost)
	if err != nil {
		return fmt.Errorf("hash the password for %q: %w", d.Name, err)
	}
	d.Hash = string(hash)
	return nil
}

// HasPassword reports whether the password is the device's. It takes a few milliseconds of CPU.
func (d *Device) HasPassword(password []byte) bool {
	return len(password) <= MaxPassword && bcrypt.CompareHashAndPassword([]byte(d.Hash), password) == nil
}

// Equal reports whether both entries allow the same.
func (d *Device) Equal(other *Device) bool {
	return d.Name == other.Name && d.Hash == other.Hash && d.GrantAll == other.GrantAll && slices.Equal(d.Grants, other.Grants)
}

// Normalize checks the entry and sorts its grants.
func (d *Device) Normalize() error {
	for _, id := range append([]string{d.Name}, d.Grants...) {
		if strings.TrimSpace(id) == "" || !utf8.ValidString(id) {
			return fmt.Errorf("the name or grant %q is blank or not UTF-8", id)
		}
	}
	if _, err := bcrypt.Cost([]byte(d.Hash)); d.Hash != "" && err != nil {
		return errors.New(`"hash" is not a bcrypt hash`) // it may be a password, so it is not shown
	}
	d.Grants = slices.Compact(slices.Sorted(slices.Values(d.Grants)))
	return nil
}
