// Command setcap gives a file cap_syslog=p, so that the builder image needs
// nothing but Go. The capability is permitted and not effective: a container
// without SYSLOG could not start a binary that insists on it.
package main

import (
	"encoding/binary"
	"log"
	"os"

	"golang.org/x/sys/unix"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: setcap FILE")
	}
	// struct vfs_cap_data: the revision, then permitted and inheritable for
	// the low 32 capabilities, then the same for the high ones.
	const revision2 = 0x02000000
	var value []byte
	for _, word := range []uint32{revision2, 0, 0, 1 << (unix.CAP_SYSLOG - 32), 0} {
		value = binary.LittleEndian.AppendUint32(value, word)
	}
	if err := unix.Setxattr(os.Args[1], "security.capability", value, 0); err != nil {
		log.Fatalf("setting capabilities on %s: %v", os.Args[1], err)
	}
}
