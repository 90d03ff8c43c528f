package reboot

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/taintd/taintd/internal/state"
	"github.com/taintd/taintd/internal/text"
)

// DefaultSocket is in the folder that the two containers share.
const DefaultSocket = "/run/taintd/rebooter.sock"

// A connection carries a word, and then either an error, or yes and a line with the rebooter's
// count. After hello it stays open, so that the agent learns at once if the rebooter ends.
const (
	hello   = "hello"
	request = "reboot"
	yes     = "ok"

	maxLine = 1 << 10
	// hostPatience is how long the host may take to answer.
	hostPatience = 20 * time.Second
)

// Refusal is the rebooter's answer. After any other error the host may have accepted.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Socket is the Rebooter that listens at this path.
type Socket string

// Attend implements Rebooter.
func (s Socket) Attend(ctx context.Context, present func(state.RebooterCount)) error {
	connection, count, err := s.say(ctx, hello)
	if err != nil {
		return err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	present(count)
	_, _ = io.Copy(io.Discard, connection) // however it ends, the rebooter has gone
	return errors.New("the rebooter has ended")
}

// Reboot implements Rebooter. ctx's deadline is for sending the request.
func (s Socket) Reboot(ctx context.Context) error {
	connection, _, err := s.say(ctx, request)
	if err != nil {
		return err
	}
	return connection.Close()
}

func (s Socket) say(ctx context.Context, word string) (_ net.Conn, count state.RebooterCount, err error) {
	connection, err := new(net.Dialer).DialContext(ctx, "unix", string(s))
	if err != nil {
		return nil, count, err
	}
	defer func() {
		if err != nil {
			_ = connection.Close()
		}
	}()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			_ = connection.Close()
		}
	})()
	sendBy, _ := ctx.Deadline()
	if err := errors.Join(connection.SetWriteDeadline(sendBy), connection.SetReadDeadline(time.Now().Add(2*hostPatience))); err != nil {
		return nil, count, err
	}
	if _, err := fmt.Fprintln(connection, word); err != nil {
		return nil, count, err
	}
	reply := bufio.NewReader(io.LimitReader(connection, maxLine))
	answer, err := readLine(reply)
	if err != nil {
		return nil, count, fmt.Errorf("the rebooter does not answer: %w", err)
	}
	if answer != yes {
		return nil, count, Refusal(answer)
	}
	// Both lines are one write. A count that is missing vouches for nothing.
	rest, _ := reply.Peek(reply.Buffered())
	_, _ = fmt.Sscan(string(rest), &count.Process, &count.Accepted)
	return connection, count, connection.SetReadDeadline(time.Time{})
}

func readLine(r *bufio.Reader) (string, error) {
	line, err := r.ReadString('\n')
	return strings.TrimSpace(line), err
}

// Host is the machine, as far as the rebooter needs it.
type Host interface {
	// Reach fails if Reboot could not get through.
	Reach(ctx context.Context) error
	Reboot(ctx context.Context) error
}

// Serve is the rebooter. It blocks until ctx ends. The socket is open to its owner and group.
func Serve(ctx context.Context, path string, host Host, log *slog.Logger) error {
	// The last boot's may be left.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(path, 0o660); err != nil {
		return err
	}
	log.Info("waiting for requests", "socket", path)
	s := &server{host: host, log: log, process: rand.Text()[:12]}
	var callers sync.WaitGroup
	defer callers.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(serving, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		connection, err := listener.Accept()
		if err == nil {
			callers.Go(func() { s.answer(serving, connection) })
		} else if ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// server is one process of the rebooter.
type server struct {
	host     Host
	log      *slog.Logger
	process  string
	accepted atomic.Int64
}

func (s *server) answer(ctx context.Context, connection net.Conn) {
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	word, err := readLine(bufio.NewReader(io.LimitReader(connection, maxLine)))
	if err != nil {
		return
	}
	limited, cancel := context.WithTimeout(ctx, hostPatience)
	defer cancel()
	switch word {
	case hello:
		err = s.host.Reach(limited)
	case request:
		s.log.Info("rebooting the host, as the agent asks")
		// It counts from now, since an agent that starts meanwhile must not ask again.
		s.accepted.Add(1)
		if err = s.host.Reboot(limited); err != nil {
			s.accepted.Add(-1)
			s.log.Error("the host refuses", "error", err.Error())
		}
	default:
		err = errors.New("unknown request")
	}
	if err != nil {
		fmt.Fprintln(connection, text.Clean(err.Error()))
		return
	}
	fmt.Fprintf(connection, "%s\n%s %d\n", yes, s.process, s.accepted.Load())
	_, _ = io.Copy(io.Discard, connection) // until the agent hangs up
}
