package health

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// FileOptions configures NewFile.
type FileOptions struct {
	// Path is absolute.
	Path string
	// Missing makes the probe fire while the path does not exist, instead of
	// while it does.
	Missing bool
}

// NewFile returns a probe that fires while a path exists, or while it does
// not. It wakes through inotify where the kernel allows, and otherwise relies
// on being polled.
func NewFile(root string, o FileOptions) Probe {
	return &fileProbe{host: host(root), FileOptions: o}
}

type fileProbe struct {
	FileOptions
	host    host
	watcher *fsnotify.Watcher
	reader  sync.WaitGroup

	mu sync.Mutex
	// targets are the path as written and as its links resolve.
	targets []string
}

func (p *fileProbe) Check(_ context.Context, in Input) Result {
	path, err := p.host.resolve(p.Path)
	if err == nil {
		if in.Wake != nil {
			p.watch(path, in.Wake)
		}
		_, err = os.Lstat(path)
	}
	verdict, reason, message := Firing, "FileExists", p.Path+" exists"
	if absent(err) {
		err = p.host.visible()
		reason, message = "FileMissing", p.Path+" does not exist"
	}
	if err != nil {
		return unreadable("FileUnreadable", p.Path, err)
	}
	if p.Missing != (reason == "FileMissing") {
		verdict = OK
	}
	return result(verdict, reason, message)
}

// watch follows the nearest existing folder above each target. Each Check
// moves the watches, so folders may come and go.
func (p *fileProbe) watch(resolved string, wake func()) {
	if p.watcher == nil {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return
		}
		p.watcher = watcher
		p.reader.Go(func() { p.forward(wake) })
	}
	targets := []string{resolved}
	if dir, err := p.host.resolve(filepath.Dir(p.Path)); err == nil {
		targets = append(targets, filepath.Join(dir, filepath.Base(p.Path)))
	}
	p.mu.Lock()
	p.targets = targets
	p.mu.Unlock()

	var watched []string
	for _, target := range targets {
		dir := filepath.Dir(target)
		for absent(p.watcher.Add(dir)) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
		watched = append(watched, dir)
		// A folder made between two of those attempts would go unnoticed.
		if below, _, deeper := strings.Cut(strings.TrimPrefix(target[len(dir):], "/"), "/"); deeper {
			if info, err := os.Lstat(filepath.Join(dir, below)); err == nil && info.IsDir() {
				wake()
			}
		}
	}
	for _, dir := range p.watcher.WatchList() {
		if !slices.Contains(watched, dir) {
			_ = p.watcher.Remove(dir) // it fails only if the folder is gone
		}
	}
}

func (p *fileProbe) forward(wake func()) {
	for {
		select {
		case event, open := <-p.watcher.Events:
			if !open {
				return
			}
			if event.Op&(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) != 0 && p.concerns(event.Name) {
				wake()
			}
		case _, open := <-p.watcher.Errors:
			if !open {
				return
			}
			wake() // events were lost
		}
	}
}

func (p *fileProbe) concerns(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	name = filepath.Clean(name)
	return slices.ContainsFunc(p.targets, func(target string) bool {
		return target == name || strings.HasPrefix(target, name+"/")
	})
}

func (p *fileProbe) Close() error {
	if p.watcher == nil {
		return nil
	}
	defer p.reader.Wait()
	return p.watcher.Close()
}
