// Command member is etcd with all its flags, for the static pods that kubeadm writes.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
