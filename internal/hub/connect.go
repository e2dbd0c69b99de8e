package hub

import (
	"net"
	"net/url"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/repo"
)

// connection is what the settings of clients are made of. All of it is safe in a shell and between quotes.
type connection struct {
	Origin, Repo, Branch string
	Host, MySQLPort      string
}

func showConnect(v *visit) (any, error) {
	v.Title = "Connect"
	c := connection{Origin: call.From(v.ctx).Origin, Repo: v.Repo.Name, Branch: v.Repo.DefaultBranch}
	if v.IsBranch() { // a tag's name may hold quotes
		c.Branch = repo.RefName(v.Ref)
	}
	origin, err := url.Parse(c.Origin)
	if err != nil {
		return nil, err
	}
	c.Host = origin.Hostname()
	_, c.MySQLPort, _ = net.SplitHostPort(v.MySQL) // which is empty if it is not served
	return c, nil
}
