package hook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxRedirects, maxReply = 5, 1 << 20

// host is one that hooks may call. A name that starts with "*." stands for all under it, and no port for any.
type host struct{ name, port string }

var hostName = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`)

func parseHosts(list []string) (hosts []host, _ error) {
	for _, text := range list {
		name, port, err := net.SplitHostPort(text)
		if err != nil {
			name = strings.Trim(text, "[]")
		}
		_, notAddress := netip.ParseAddr(name)
		if _, notPort := strconv.ParseUint(port, 10, 16); notAddress != nil && !hostName.MatchString(name) || err == nil && notPort != nil {
			return nil, fmt.Errorf("invalid --hook-allow %q: give HOST or HOST:PORT, such as hooks.example.com:443", text)
		}
		hosts = append(hosts, host{strings.ToLower(name), port})
	}
	return hosts, nil
}

func hostOf(u *url.URL) host {
	return host{strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])}
}

func (h *Hooks) mayCall(u *url.URL) error {
	to := hostOf(u)
	if u.Scheme != "http" && u.Scheme != "https" || to.name == "" {
		return errors.New("its URL must start with http:// or https://, and have a host")
	}
	if !slices.ContainsFunc(h.hosts, func(allowed host) bool {
		domain, isWild := strings.CutPrefix(allowed.name, "*")
		return (allowed.port == "" || allowed.port == to.port) && (allowed.name == to.name || isWild && strings.HasSuffix(to.name, domain))
	}) {
		return fmt.Errorf("hooks may not call %s; the server's --hook-allow lists the hosts that they may", net.JoinHostPort(to.name, to.port))
	}
	return nil
}

func newClient() *http.Client {
	return &http.Client{
		Transport:     http.DefaultTransport.(*http.Transport).Clone(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// request is one that a hook sends. Its body is JSON.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
}

type reply struct {
	status int
	body   []byte
}

// failure returns nil for a status of 2xx.
func (r reply) failure() error {
	if r.status/100 == 2 {
		return nil
	}
	err := errors.New(strings.TrimSuffix(fmt.Sprintf("it was answered with status %d: %s", r.status, strings.ToValidUTF8(string(bytes.TrimSpace(r.body)), "?")), ": "))
	if r.status >= 500 || r.status == http.StatusRequestTimeout || r.status == http.StatusTooManyRequests {
		return passing{err}
	}
	return err
}

// parseURL keeps the text out of its error, as that may have a secret in any spelling.
func (a *attempt) parseURL(text string, err *error) *url.URL {
	u, bad := url.Parse(strings.TrimSpace(a.fill(text, err)))
	if bad != nil {
		u, *err = &url.URL{}, cmp.Or(*err, errors.New("its url is not valid"))
	}
	return u
}

// send follows redirects itself. Go's client would turn a POST into a GET that any page passes,
// and hand most headers to the next host.
func (a *attempt) send(ctx context.Context, r request) (reply, error) {
	for range maxRedirects + 1 {
		if err := a.h.mayCall(r.url); err != nil {
			return reply{}, err
		}
		answer, next, err := a.sendOnce(ctx, r)
		if err != nil || next == nil {
			return answer, err
		}
		if from := hostOf(r.url); hostOf(next) != from && (hostOf(next) != host{from.name, "443"} || from.port != "80") {
			r.header = http.Header{}
		}
		if r.url = next; answer.status == http.StatusSeeOther {
			r.method, r.body = http.MethodGet, nil
		}
	}
	return reply{}, fmt.Errorf("it was redirected more than %d times", maxRedirects)
}

func (a *attempt) sendOnce(ctx context.Context, r request) (answer reply, next *url.URL, _ error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return answer, nil, err
	}
	req.Header = http.Header{"User-Agent": {"Varve"}, "Content-Type": {"application/json"}}
	maps.Copy(req.Header, r.header)
	a.log.printf("> %s %s", r.method, r.url.Redacted())
	if r.body != nil {
		a.log.printf("> %s", r.body)
	}
	resp, err := a.h.client.Do(req)
	if err != nil {
		return answer, nil, passing{fmt.Errorf("call %s: %w", r.url.Host, cmp.Or(errors.Unwrap(err), err))}
	}
	defer resp.Body.Close()
	answer.status = resp.StatusCode
	answer.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if a.log.printf("< %s", resp.Status); len(answer.body) > 0 && len(a.log.text) < maxReply {
		a.log.printf("< %s", answer.body)
	}
	if err != nil {
		return answer, nil, passing{fmt.Errorf("read the answer of %s: %w", r.url.Host, err)}
	}
	if answer.status/100 == 3 {
		next, _ = resp.Location() // without one it is a failure like any other
	}
	return answer, next, nil
}
