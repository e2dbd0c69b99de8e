// Package fault gives errors a kind, so that each protocol can choose its own
// status code for an error from any layer without knowing where it came from.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what a caller can do about an error.
type Kind int

// The kinds of error. Only Unavailable is worth retrying unchanged.
const (
	Internal        Kind = iota // a fault of the server
	Invalid                     // the request is malformed or makes no sense
	TooLarge                    // the request passes a stated limit
	Unauthenticated             // the credentials are missing or wrong
	Denied                      // the caller's policies do not allow it
	Forbidden                   // the operation is never allowed on this target
	NotFound                    // something that the request names does not exist
	Gone                        // an object's bytes are no longer to be had
	Conflict                    // the request clashes with what exists
	Precondition                // a condition that the caller set does not hold
	Unsupported                 // Varve does not offer this
	Damaged                     // stored data failed its check
	Misconfigured               // the bucket or the database refuses the server itself
	NoSpace                     // the disk is full
	Unavailable                 // the server is busy or stopping
)

// ErrUncertain means that a write may or may not have been made, as when the
// connection to a database drops during a commit.
var ErrUncertain = New(Unavailable, "the database did not confirm the write, which may or may not have been made")

type kinded struct {
	error
	kind Kind
}

func (e *kinded) Unwrap() error   { return e.error }
func (e *kinded) FaultKind() Kind { return e.kind }

// New is fmt.Errorf for an error of the given kind.
func New(kind Kind, format string, args ...any) error {
	return &kinded{fmt.Errorf(format, args...), kind}
}

// KindOf returns the kind of the outermost error in err's chain that has one,
// and Internal if none has. An error type declares its kind with a method
// FaultKind() Kind.
func KindOf(err error) Kind {
	var e interface{ FaultKind() Kind }
	if errors.As(err, &e) {
		return e.FaultKind()
	}
	return Internal
}

// About puts what an error is about before it. It returns nil for nil.
func About(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

// ErrOverloaded is for a request that the server has no room for. Nothing is wrong, so it is not logged as an error.
var ErrOverloaded = New(Unavailable, "the server has too many requests under way; try again")
