package service

import "context"

// SessionOf starts a session of a user, without credentials. It is for what the server's operator asks of it at
// its start. Protocols cannot call it, as they have only the Service.
func (c Config) SessionOf(ctx context.Context, user string) (*Session, error) {
	identity, err := c.Users.ByUser(ctx, user)
	return New(c).start(ctx, identity, err)
}
