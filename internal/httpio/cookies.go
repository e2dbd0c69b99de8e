package httpio

import (
	"context"
	"net/http"
	"strings"
	"time"

	"varve.example/varve/internal/call"
)

// The cookies of a login.
const (
	// KeyCookie and SSOCookie have lakeFS's names, and hold the token of a login.
	KeyCookie = "internal_auth_session"
	SSOCookie = "oidc_auth_session"
	// AttemptCookie holds a login that has gone to the identity provider.
	AttemptCookie = "oidc_login_attempt"
)

var sameOrigin = http.NewCrossOriginProtection()

// IsSameOrigin is false for a request that may write, and that a browser has sent for another origin's page.
func IsSameOrigin(r *http.Request) bool { return sameOrigin.Check(r) == nil }

// IsLocalPath reports whether a browser that is sent there stays on this server.
func IsLocalPath(to string) bool {
	// Browsers take a backslash for a slash, and skip tabs and line breaks.
	return strings.HasPrefix(to, "/") && !strings.HasPrefix(to, "//") && !strings.ContainsFunc(to, func(c rune) bool { return c == '\\' || c <= ' ' })
}

// LoginToken returns that of a request's cookies, if it has one.
func LoginToken(r *http.Request) string {
	for _, name := range []string{KeyCookie, SSOCookie} {
		if cookie, err := r.Cookie(name); err == nil {
			return cookie.Value
		}
	}
	return ""
}

// Cookie returns one that scripts cannot read. If it has expired, it removes itself.
func Cookie(ctx context.Context, name, value string, expires time.Time) http.Cookie {
	return http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(max(time.Until(expires), -time.Second).Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(call.From(ctx).Origin, "https:"),
	}
}

// LoginCookies returns the cookie of a login, and others that remove those of any earlier one.
func LoginCookies(ctx context.Context, name, token string, expires time.Time) (cookies []http.Cookie) {
	for _, each := range []string{KeyCookie, SSOCookie, AttemptCookie} {
		if each == name {
			cookies = append(cookies, Cookie(ctx, each, token, expires))
		} else {
			cookies = append(cookies, Cookie(ctx, each, "", time.Time{}))
		}
	}
	return cookies
}
