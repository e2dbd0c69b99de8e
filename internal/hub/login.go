package hub

import (
	"net/http"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/httpio"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

// logIn finds the user by a cookie, and sends a stranger to the login page.
func (v *visit) logIn() (err error) {
	if token := httpio.LoginToken(v.r); token != "" {
		if v.session, err = v.service.Resume(v.ctx, token); err == nil {
			v.User = v.session.User
			return nil
		}
	}
	switch {
	case err != nil && fault.KindOf(err) != fault.Unauthenticated:
		return err
	case v.isPart():
		return fault.New(fault.Unauthenticated, "your login has ended; load the page again")
	case v.r.URL.RequestURI() == Base:
		return redirect(link("login"))
	}
	return redirect(link("login", "next", v.r.URL.RequestURI()))
}

// afterLogin returns the page that the user was going to, which must be one of this server's.
func (v *visit) afterLogin() string {
	if next := v.Param("next"); httpio.IsLocalPath(next) {
		return next
	}
	return Base
}

func showLogin(v *visit) (any, error) {
	const maxNext = 1024 // as the route of the provider's login has it
	v.Title = "Log in"
	var data struct{ Provider string }
	if next := v.afterLogin(); v.service.HasProvider() {
		if len(next) > maxNext {
			next = Base
		}
		data.Provider = withQuery(wire.Base+wire.LoginPath, map[string][]string{}, []string{"next", next})
	}
	return data, nil
}

func (v *visit) setLogin(token service.Token) {
	for _, c := range httpio.LoginCookies(v.ctx, httpio.KeyCookie, token.Text, token.Expires) {
		http.SetCookie(v.w, &c)
	}
}

func logInByKey(v *visit) (string, error) {
	session, err := v.service.Login(v.ctx, v.field("key"), v.field("secret"))
	if err != nil {
		return "", err
	}
	v.setLogin(session.Token())
	return v.afterLogin(), nil
}

func logOut(v *visit) (string, error) {
	v.setLogin(service.Token{})
	return v.done(nil, link("login"), "You have logged out.")
}
