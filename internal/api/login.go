package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"varve.example/varve/internal/call"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

const (
	callbackPath = "/oidc/callback"
	logoutPath   = "/logout"
)

func (a *api) loginRoutes() {
	open(a, op{"POST", "/auth/login", "login", "Exchange an access key for a token", 200}, a.login)
	open(a, op{"GET", logoutPath, "logout", "Remove a browser's login cookies", 204}, a.logout)
	open(a, op{"GET", wire.LoginPath, "oidcLogin", "Send a browser to the identity provider", 302}, a.oidcLogin)
	open(a, op{"GET", callbackPath, "oauthCallback", "Take a browser back from the identity provider", 302}, a.oidcCallback)
	open(a, op{"POST", wire.TokenPath, "redeemLoginCode", "Exchange the code of a login through a browser for a token", 200}, a.redeemLoginCode)
}

// authenticate finds the caller by a key, a token or a cookie.
func (a *api) authenticate(r *http.Request) (*service.Session, error) {
	switch token := httpio.LoginToken(r); {
	case token == "" || httpio.HasCredentials(r):
		return httpio.Authenticate(r, a.service)
	case !httpio.IsSameOrigin(r):
		return nil, a.service.Reject(r.Context(), fault.New(fault.Unauthenticated, "a page of another origin may not write with this browser's login"))
	default:
		return a.service.Resume(r.Context(), token)
	}
}

func loggedIn(ctx context.Context, name string, token service.Token) []http.Cookie {
	return httpio.LoginCookies(ctx, name, token.Text, token.Expires)
}

type tokenReply struct {
	Cookies []http.Cookie `header:"Set-Cookie"`
	Body    wire.Token
}

func toToken(t service.Token) wire.Token {
	return wire.Token{Token: t.Text, Expiration: t.Expires.Unix()}
}

func (a *api) login(ctx context.Context, in *struct {
	Streamed
	Body wire.KeyPair
},
) (*tokenReply, error) {
	session, err := a.service.Login(ctx, in.Body.AccessKeyID, in.Body.SecretAccessKey)
	if err != nil {
		return nil, err
	}
	token := session.Token()
	out := &tokenReply{Body: toToken(token)}
	if httpio.IsSameOrigin(in.request) { // or a page could log its visitors in as its author
		out.Cookies = loggedIn(ctx, httpio.KeyCookie, token)
	}
	return out, nil
}

type cookieReply struct {
	Location string        `header:"Location"`
	Cookies  []http.Cookie `header:"Set-Cookie"`
}

func (a *api) logout(ctx context.Context, _ *none) (*cookieReply, error) {
	return &cookieReply{Cookies: loggedIn(ctx, "", service.Token{})}, nil
}

func callbackURL(ctx context.Context) string {
	return call.From(ctx).Origin + wire.Base + callbackPath
}

type oidcLoginInput struct {
	Next      string `query:"next" maxLength:"1024" doc:"A path on this server to end at."`
	Port      int    `query:"port" minimum:"1" maximum:"65535" doc:"For a program: end at this port of 127.0.0.1, with state and code."`
	State     string `query:"state" maxLength:"256"`
	Challenge string `query:"challenge" pattern:"^[A-Za-z0-9_-]{43}$" doc:"The SHA-256 of the verifier that is to redeem the code, in URL-safe base64."`
}

// Resolve implements huma.Resolver.
func (in *oidcLoginInput) Resolve(huma.Context) []error {
	if in.Next != "" && !httpio.IsLocalPath(in.Next) {
		return []error{&huma.ErrorDetail{Location: "query.next", Message: "it must be a path on this server"}}
	}
	if (in.Port == 0) != (in.Challenge == "") {
		return []error{&huma.ErrorDetail{Location: "query.challenge", Message: "it comes with port, or not at all"}}
	}
	return nil
}

func (a *api) oidcLogin(ctx context.Context, in *oidcLoginInput) (*cookieReply, error) {
	memo := map[string]string{"next": in.Next, "port": strconv.Itoa(in.Port), "state": in.State, "challenge": in.Challenge}
	location, kept, err := a.service.BeginLogin(ctx, callbackURL(ctx), memo)
	return &cookieReply{location, []http.Cookie{httpio.Cookie(ctx, httpio.AttemptCookie, kept.Text, kept.Expires)}}, err
}

type callbackInput struct {
	Attempt     string `cookie:"oidc_login_attempt"`
	State       string `query:"state"`
	Code        string `query:"code"`
	Error       string `query:"error"`
	Description string `query:"error_description"`
}

func (a *api) oidcCallback(ctx context.Context, in *callbackInput) (*cookieReply, error) {
	back := service.Callback{URL: callbackURL(ctx), Kept: in.Attempt, State: in.State, Code: in.Code}
	if in.Error != "" {
		back.Refusal = fmt.Sprintf("%.80q, %.200q", in.Error, in.Description)
	}
	session, memo, err := a.service.EndLogin(ctx, back)
	toProgram := func(key, value string) string {
		return "http://127.0.0.1:" + memo["port"] + "/?" + url.Values{"state": {memo["state"]}, key: {value}}.Encode()
	}
	switch challenge := memo["challenge"]; {
	case err != nil && challenge != "": // or the program would wait in vain
		return &cookieReply{Location: toProgram("error", a.translate(ctx, err).Message)}, nil
	case err != nil:
		return nil, err
	case challenge != "":
		return &cookieReply{toProgram("code", session.LoginCode(challenge)), loggedIn(ctx, httpio.SSOCookie, session.Token())}, nil
	}
	return &cookieReply{cmp.Or(memo["next"], wire.Base+"/user"), loggedIn(ctx, httpio.SSOCookie, session.Token())}, nil
}

func (a *api) redeemLoginCode(ctx context.Context, in *struct{ Body wire.LoginCode }) (*reply[wire.Token], error) {
	session, err := a.service.RedeemLoginCode(ctx, in.Body.Code, in.Body.Verifier)
	if err != nil {
		return nil, err
	}
	return replyWith(toToken(session.Token())), nil
}
