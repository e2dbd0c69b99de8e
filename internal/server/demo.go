package server

import (
	"context"
	"errors"
	"fmt"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/demo"
	"varve.example/varve/internal/fault"
)

// AddDemo makes the demo's repository as the administrator, unless it exists. It may come before Serve.
func (s *Server) AddDemo(ctx context.Context) (made bool, _ error) {
	if s.AwaitsSetup {
		return false, errors.New("there is no administrator yet; start again with --demo after the setup")
	}
	admin, err := s.parts.SessionOf(call.With(ctx, &call.Info{}), s.c.Admin)
	if fault.KindOf(err) == fault.NotFound {
		return false, fmt.Errorf("%w; name the administrator with --admin-user", err)
	} else if err != nil {
		return false, err
	}
	return demo.Create(ctx, admin)
}
