package hub

import (
	"fmt"
	"slices"

	"varve.example/varve/internal/policy"
)

// offer is what a link or a form takes.
type offer struct {
	needs []policy.Action
	// writes means that a read-only repository refuses it.
	writes bool
}

func reading(needs ...policy.Action) offer { return offer{needs, false} }
func writing(needs ...policy.Action) offer { return offer{needs, true} }

// offers has those within a repository, by the names that templates ask for.
var offers = map[string]offer{
	"files": reading(policy.ListObjects), "changes": reading(policy.ListObjects), "commits": reading(policy.ReadBranch),
	"branches": reading(policy.ListBranches), "tags": reading(policy.ListTags), "pulls": reading(policy.ListPulls),
	"checks": reading(), "runs": reading(policy.ReadRuns), "sql": reading(), "lineage": reading(),
	"protection": reading(policy.GetProtection), "retention": reading(policy.GetRetention),
	"storage": reading(policy.ListBranches, policy.ReadRepository), "delete": writing(policy.DeleteRepository),

	"write-file": writing(policy.WriteObject), "delete-file": writing(policy.DeleteObject),
	"commit": writing(policy.CreateCommit), "revert": writing(policy.RevertBranch),
	"create-branch": writing(policy.CreateBranch), "delete-branch": writing(policy.DeleteBranch),
	"create-tag": writing(policy.CreateTag), "delete-tag": writing(policy.DeleteTag),
	"set-protection": writing(policy.SetProtection), "set-retention": writing(policy.SetRetention),
	"write-pull": writing(policy.WritePull), "approve": writing(policy.WritePull, policy.ApprovePull),
}

// adminOffers has those of the administration. One with a kind is about the thing of that kind
// which the page names, or else about any.
var adminOffers = map[string]struct {
	action policy.Action
	kind   string
}{
	"users": {policy.ListUsers, ""}, "groups": {policy.ListGroups, ""}, "policies": {policy.ListPolicies, ""}, "audit": {policy.ReadAuditLog, ""},
	"create-user": {policy.CreateUser, "user"}, "delete-user": {policy.DeleteUser, "user"},
	"create-key": {policy.CreateCredentials, "user"}, "delete-key": {policy.DeleteCredentials, "user"},
	"create-group": {policy.CreateGroup, "group"}, "delete-group": {policy.DeleteGroup, "group"},
	"create-policy": {policy.CreatePolicy, "policy"}, "update-policy": {policy.UpdatePolicy, "policy"}, "delete-policy": {policy.DeletePolicy, "policy"},
}

// May reports whether to show a link or a form. It is false only if that is sure to be refused,
// and is a courtesy: the service decides each request.
func (v *visit) May(name string) (bool, error) {
	if name == "create-repo" {
		return v.session.Might(policy.CreateRepository, policy.Repository("")), nil
	}
	if o, is := adminOffers[name]; is && o.kind == "" {
		return v.session.Might(o.action, policy.Everything), nil
	} else if is {
		return v.session.Might(o.action, policy.Auth(o.kind, v.Param("name"))), nil
	}
	o, known := offers[name]
	if !known {
		return false, fmt.Errorf("no offer is named %q", name)
	}
	return (!o.writes || !v.Repo.ReadOnly) && !slices.ContainsFunc(o.needs, func(a policy.Action) bool { return !v.might(a) }), nil
}

// might is asked before what a page can do without, so that looking at it puts no refusal in the audit log.
func (v *visit) might(action policy.Action) bool {
	return v.session.Might(action, policy.Repository(v.repo.Name))
}

// Settings returns the first page of them that the user may see, if there is one.
func (v *visit) Settings() (string, error) {
	for _, page := range []string{"protection", "retention", "storage", "delete"} {
		if may, err := v.May(page); may || err != nil {
			return page, err
		}
	}
	return "", nil
}

// IsBranch reports whether the page's ref is one.
func (v *visit) IsBranch() bool { return v.repo.HasBranch(v.ctx, v.Ref) == nil }

// IsProtected reports whether the page's branch is known to take no direct writes.
func (v *visit) IsProtected() bool { return v.Repo.Protection.Of(v.Ref) != nil }
