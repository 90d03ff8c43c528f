package lab

import (
	"context"
	"os"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The FUSE filesystem's figures. Like virtiofs, it has an I/O size far above
// its block size; like btrfs, it has 0 of 0 inodes.
const (
	FUSESize = fuseBlocks * fuseBlock

	fuseBlock  = 4096
	fuseBlocks = 1000
)

// MountFUSE mounts an empty filesystem, half full. Stopping the returned process
// with SIGSTOP stalls every call on it, as a dead NFS server does.
func (c Cluster) MountFUSE(dir string) *Process {
	c.Helper()
	c.Must(os.MkdirAll(dir, 0o755))
	c.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) }) // else it goes with the sandbox
	server := c.Spawn(self("fuse", dir))
	c.Eventually("FUSE is mounted", func() string {
		var stat unix.Statfs_t
		return Unless(unix.Statfs(dir, &stat) == nil && stat.Type == unix.FUSE_SUPER_MAGIC, server.Log())
	})
	return server
}

type fuseRoot struct{ fs.Inode }

func (*fuseRoot) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	*out = fuse.StatfsOut{Bsize: 1 << 20, Frsize: fuseBlock, Blocks: fuseBlocks, Bfree: fuseBlocks / 2, Bavail: fuseBlocks / 2}
	return 0
}

func serveFUSE() error {
	server, err := fs.Mount(os.Args[1], &fuseRoot{}, &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, AllowOther: true}})
	if err == nil {
		server.Wait()
	}
	return err
}
