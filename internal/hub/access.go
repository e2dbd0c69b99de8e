package hub

import (
	"cmp"
	"context"
	"slices"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/service"
)

const maxLinked = 1000 // of each list on the page of a user or a group

func (v *visit) directoryPage() auth.Page {
	return auth.Page{Prefix: v.Param("filter"), After: v.Param("after"), Limit: pageSize}
}

func showUsers(v *visit) (any, error) {
	v.Title = "Users"
	users, more, err := v.session.Users(v.ctx, v.directoryPage())
	paged(v, users, more, func(u auth.User) string { return u.Name })
	return users, err
}

func showGroups(v *visit) (any, error) {
	v.Title = "Groups"
	groups, more, err := v.session.Groups(v.ctx, v.directoryPage())
	paged(v, groups, more, func(g auth.Group) string { return g.Name })
	return groups, err
}

func createUser(v *visit) (string, error) {
	u, err := v.session.CreateUser(v.ctx, v.field("name"))
	return v.done(err, link("admin/user", "name", u.Name), "Created %s, who may do nothing yet. Add a group and a key.", u.Name)
}

func createGroup(v *visit) (string, error) {
	g, err := v.session.CreateGroup(v.ctx, v.field("name"), v.field("description"))
	return v.done(err, link("admin/group", "name", g.Name), "Created the group %s.", g.Name)
}

// linked is the users, groups or policies that are linked to something, and those that could be.
type linked struct {
	Title, Kind    string
	Names, Choices []string
	// Opens means that the user may look at such things, and Changes that they may add or remove some.
	Opens, Changes bool
}

// linkedTo returns nil for a user who may not see the list.
func linkedTo[T any](v *visit, of auth.Name, l linked, list func(context.Context, auth.Page) ([]T, bool, error), name func(T) string) (*linked, error) {
	own, _, err := list(v.ctx, auth.Page{Of: of, Limit: maxLinked})
	if err != nil {
		return nil, unlessDenied(err)
	}
	has := map[string]bool{}
	for _, item := range own {
		l.Names, has[name(item)] = append(l.Names, name(item)), true
	}
	opening := map[string]policy.Action{"user": policy.ReadUser, "group": policy.ReadGroup, "policy": policy.ReadPolicy}
	l.Opens = v.session.Might(opening[l.Kind], policy.Auth(l.Kind, ""))
	changing, on := []policy.Action{policy.AddGroupMember, policy.RemoveGroupMember}, policy.Auth("group", "")
	if l.Kind == "policy" {
		changing, on = []policy.Action{policy.AttachPolicy, policy.DetachPolicy}, policy.Auth(of.Kind.String(), of.ID)
	}
	if l.Changes = slices.ContainsFunc(changing, func(a policy.Action) bool { return v.session.Might(a, on) }); !l.Changes {
		return &l, nil
	}
	all, _, err := list(v.ctx, auth.Page{Limit: maxLinked})
	for _, item := range all {
		if !has[name(item)] {
			l.Choices = append(l.Choices, name(item))
		}
	}
	return &l, unlessDenied(err)
}

func (v *visit) policiesOf(of auth.Name) (*linked, error) {
	list := func(ctx context.Context, p auth.Page) ([]auth.Policy, bool, error) {
		return v.session.Policies(ctx, p, false)
	}
	return linkedTo(v, of, linked{Title: "Policies", Kind: "policy"}, list, func(p auth.Policy) string { return p.Name })
}

type userPage struct {
	auth.User
	Groups, Policies *linked
	Keys             []auth.Key
	KeysHidden       bool // from this user
	// NewKey has its secret, which is shown only in the reply that makes it.
	NewKey *auth.Key
}

func showUser(v *visit) (_ any, err error) {
	p := &userPage{User: v.session.Me()}
	p.NewKey, _ = v.Data.(*auth.Key)
	if name := v.Param("name"); name != v.User {
		if p.User, err = v.session.FindUser(v.ctx, name); err != nil && p.NewKey == nil {
			return nil, err
		}
		p.Name = name
	}
	v.Title = p.Name
	of := auth.Users.Named(p.Name)
	var groupsErr, policiesErr error
	p.Groups, groupsErr = linkedTo(v, of, linked{Title: "Groups", Kind: "group"}, v.session.Groups, func(g auth.Group) string { return g.Name })
	p.Policies, policiesErr = v.policiesOf(of)
	p.Keys, _, err = v.session.Keys(v.ctx, auth.Page{Of: of, Limit: maxLinked})
	p.KeysHidden = err != nil
	return p, cmp.Or(groupsErr, policiesErr, unlessDenied(err))
}

func showGroup(v *visit) (any, error) {
	g, err := v.session.FindGroup(v.ctx, v.Param("name"))
	if err != nil {
		return nil, err
	}
	v.Title = g.Name
	of := auth.Groups.Named(g.Name)
	members, membersErr := linkedTo(v, of, linked{Title: "Members", Kind: "user"}, v.session.Users, func(u auth.User) string { return u.Name })
	policies, err := v.policiesOf(of)
	return struct {
		auth.Group
		Members, Policies *linked
	}{g, members, policies}, cmp.Or(membersErr, err)
}

// linking returns the action that links what the page is about with what the form names, or parts them.
func linking(change func(*service.Session, context.Context, auth.Name, auth.Name) error, own, other auth.Kind) action {
	return func(v *visit) (string, error) {
		holder, held := own.Named(v.Param("name")), other.Named(v.field("other"))
		if other == auth.Users {
			holder, held = held, holder
		}
		return v.Here(), change(v.session, v.ctx, holder, held)
	}
}

func deleting(kind auth.Kind, next string) action {
	return func(v *visit) (string, error) {
		name := kind.Named(v.Param("name"))
		return v.done(v.session.Delete(v.ctx, name), link(next), "Deleted the %s.", name)
	}
}

func holderActions(own, other auth.Kind, list string) actions {
	add, remove := (*service.Session).Link, (*service.Session).Unlink
	return actions{
		"add-" + other.String(): linking(add, own, other), "remove-" + other.String(): linking(remove, own, other),
		"add-policy": linking(add, own, auth.Policies), "remove-policy": linking(remove, own, auth.Policies),
		"delete": deleting(own, list),
	}
}

func groupActions() actions { return holderActions(auth.Groups, auth.Users, "admin/groups") }

func userActions() actions {
	do := holderActions(auth.Users, auth.Groups, "admin/users")
	do["remove-key"] = linking((*service.Session).Unlink, auth.Users, auth.Keys)
	do["add-key"] = func(v *visit) (string, error) {
		key, err := v.session.CreateKey(v.ctx, v.Param("name"))
		if err == nil {
			v.Data = &key
		}
		return "", err
	}
	return do
}
