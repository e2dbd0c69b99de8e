package hub

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/wire"
)

func showPolicies(v *visit) (any, error) {
	v.Title = "Policies"
	policies, more, err := v.session.Policies(v.ctx, v.directoryPage(), false)
	paged(v, policies, more, func(p auth.Policy) string { return p.Name })
	return policies, err
}

// Summary says in a line what a policy allows and denies.
func (*visit) Summary(p auth.Policy) string { return policy.Summary(p.Statements) }

// showPolicy has the statements as the REST API writes them. Without a name it starts a new policy.
func showPolicy(v *visit) (_ any, err error) {
	p := auth.Policy{Statements: []policy.Statement{{Actions: []string{"fs:Read*", "fs:List*"}, Resource: policy.Repository("example") + "*"}}}
	if v.Title = cmp.Or(v.Param("name"), "New policy"); v.Param("name") != "" {
		if p, err = v.session.FindPolicy(v.ctx, v.Param("name")); err != nil {
			return nil, err
		}
	}
	text, err := json.MarshalIndent(policy.ToWire(p.Statements), "", "  ")
	return string(text), err
}

func savePolicy(v *visit) (string, error) {
	var statements []wire.Statement
	in := json.NewDecoder(strings.NewReader(v.field("statements")))
	in.DisallowUnknownFields() // a misspelt condition would widen a grant
	if err := in.Decode(&statements); err != nil {
		return "", fault.New(fault.Invalid, "the statements cannot be read: %w", err)
	}
	if _, err := in.Token(); !errors.Is(err, io.EOF) {
		return "", fault.New(fault.Invalid, "the statements cannot be read: something follows their list")
	}
	for _, s := range statements {
		if s.Effect != "allow" && s.Effect != "deny" {
			return "", fault.New(fault.Invalid, "invalid effect %.40q: use allow or deny", s.Effect)
		}
	}
	p, err := v.session.PutPolicy(v.ctx, cmp.Or(v.Param("name"), v.field("name")), policy.FromWire(statements), v.Param("name") != "")
	return v.done(err, link("admin/policy", "name", p.Name), "Saved the policy %s.", p.Name)
}

func deletePolicy(v *visit) (string, error) { return deleting(auth.Policies, "admin/policies")(v) }
