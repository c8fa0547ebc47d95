package dev

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const (
	lockFile  = "waybill.lock"
	stateFile = "state.json"
)

// folder is the data folder, which one process holds at a time.
type folder struct {
	dir  string
	lock *os.File
	state
}

// state is what a run leaves for the next.
type state struct {
	Token           string `json:"adminToken"`
	JournalPassword string `json:"journalPassword"`
	OrdersPassword  string `json:"ordersPassword"`
	SessionKey      string `json:"sessionKey"`
	// Runs counts the starts, so that each has message ids of its own.
	Runs int `json:"runs"`
}

func openFolder(dir string) (*folder, error) {
	f := &folder{}
	err := f.acquire(dir)
	if err == nil {
		err = f.loadState()
	}
	if err != nil {
		f.close()
		return nil, fmt.Errorf("cannot keep data in %s: %w (--data chooses another folder)", dir, err)
	}
	return f, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) close() { _ = f.lock.Close() }

// acquire takes a lock that ends with the process, however that ends.
func (f *folder) acquire(dir string) (err error) {
	f.dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return err
	}
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == lockFile }) {
		return errors.New("it has other files in it")
	}
	f.lock, err = os.OpenFile(f.path(lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	switch err := syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		return errors.New("another `waybill dev` is running on it")
	case err != nil:
		return err
	}
	// The folder holds passwords, and usually lies in a checkout.
	return os.WriteFile(f.path(".gitignore"), []byte("*\n"), 0o600)
}

// loadState reads the state, makes the secrets that it lacks, and counts this run.
func (f *folder) loadState() error {
	text, err := os.ReadFile(f.path(stateFile))
	if err == nil {
		err = json.Unmarshal(text, &f.state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", stateFile, err)
	}
	for _, secret := range []*string{&f.Token, &f.JournalPassword, &f.OrdersPassword, &f.SessionKey} {
		*secret = cmp.Or(*secret, rand.Text())
	}
	f.Runs++
	text, err = json.MarshalIndent(f.state, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(f.path(stateFile+".new"), text, 0o600); err != nil {
		return err
	}
	return os.Rename(f.path(stateFile+".new"), f.path(stateFile))
}
