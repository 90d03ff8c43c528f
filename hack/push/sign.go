package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/taintd/taintd/test/tools"
)

// signer signs with cosign. Without a key it does nothing.
type signer struct{ cosign, key string }

// newSigner tries the key, so that a wrong one or a wrong password stops the push before it has begun.
func newSigner(key string) (s signer, err error) {
	if s.key = key; key == "" {
		return s, nil
	}
	if s.cosign, err = tools.Program("cosign"); err != nil {
		return s, err
	}
	if err := s.run("public-key"); err != nil {
		return s, fmt.Errorf("cosign cannot use KEY, so nothing was pushed: %w", err)
	}
	return s, nil
}

// sign stores the signature in the registry alone. A public transparency log would publish a private registry's names.
func (s signer) sign(pushed name.Digest) error {
	if s.key == "" {
		return nil
	}
	if err := s.run("sign", "--yes", "--use-signing-config=false", "--tlog-upload=false", pushed.String()); err != nil {
		return fmt.Errorf("signing %s: %w", pushed, err)
	}
	fmt.Println("signed", pushed)
	return nil
}

// run gives cosign the terminal, on which it may ask for the key's password.
func (s signer) run(args ...string) error {
	cmd := exec.Command(s.cosign, append(args, "--key", s.key)...)
	cmd.Stdin, cmd.Stderr = os.Stdin, os.Stderr
	return cmd.Run()
}
