package api

import (
	"context"

	"varve.example/varve/internal/auth"
	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/policy"
	"varve.example/varve/internal/service"
	"varve.example/varve/internal/wire"
)

func (a *api) policyRoutes() {
	link, unlink := (*service.Session).Link, (*service.Session).Unlink
	route(a, op{"GET", "/auth/policies", "listPolicies", "List policies", 200}, listAll(listPolicies))
	route(a, op{"POST", "/auth/policies", "createPolicy", "Create a policy", 201}, createPolicy)
	route(a, op{"GET", policyPath, "getPolicy", "Get a policy", 200}, getPolicy)
	route(a, op{"PUT", policyPath, "updatePolicy", "Replace a policy's statements", 200}, updatePolicy)
	route(a, op{"DELETE", policyPath, "deletePolicy", "Delete a policy", 204}, deleteOne(auth.Policies))
	route(a, op{"GET", userPath + "/policies", "listUserPolicies", "List a user's policies", 200}, listUserPolicies)
	route(a, op{"PUT", userPath + "/policies/{other}", "attachPolicyToUser", "Attach a policy to a user", 201}, linking(link, auth.Users, auth.Policies))
	route(a, op{"DELETE", userPath + "/policies/{other}", "detachPolicyFromUser", "Detach a policy from a user", 204}, linking(unlink, auth.Users, auth.Policies))
	route(a, op{"GET", groupPath + "/policies", "listGroupPolicies", "List a group's policies", 200}, listHeld(auth.Groups, listPolicies))
	route(a, op{"PUT", groupPath + "/policies/{other}", "attachPolicyToGroup", "Attach a policy to a group", 201}, linking(link, auth.Groups, auth.Policies))
	route(a, op{"DELETE", groupPath + "/policies/{other}", "detachPolicyFromGroup", "Detach a policy from a group", 204}, linking(unlink, auth.Groups, auth.Policies))
	route(a, op{"GET", groupPath + "/acl", "getGroupACL", "Get the level of a group that has a stock group's policies", 200}, getGroupACL)
	route(a, op{"POST", groupPath + "/acl", "setGroupACL", "Replace a group's policies with a stock group's", 201}, setGroupACL)
}

func toPolicy(p auth.Policy) (wire.Policy, string) {
	return wire.Policy{ID: p.Name, CreationDate: p.Created.Unix(), Statement: policy.ToWire(p.Statements)}, p.Name
}

func putPolicy(ctx context.Context, s *service.Session, p wire.Policy, replace bool) (*reply[wire.Policy], error) {
	return replyOf(toPolicy)(s.PutPolicy(ctx, p.ID, policy.FromWire(p.Statement), replace))
}

func createPolicy(ctx context.Context, s *service.Session, in *struct{ Body wire.Policy }) (*reply[wire.Policy], error) {
	return putPolicy(ctx, s, in.Body, false)
}

func updatePolicy(ctx context.Context, s *service.Session, in *struct {
	One
	Body wire.Policy
},
) (*reply[wire.Policy], error) {
	if in.Body.ID != in.ID {
		return nil, fault.New(fault.Invalid, "invalid id %.300q: it must be that in the URL, as a policy cannot be renamed", in.Body.ID)
	}
	return putPolicy(ctx, s, in.Body, true)
}

func getPolicy(ctx context.Context, s *service.Session, in *One) (*reply[wire.Policy], error) {
	return replyOf(toPolicy)(s.FindPolicy(ctx, in.ID))
}

func listPolicies(ctx context.Context, s *service.Session, p auth.Page) (*reply[wire.List[wire.Policy]], error) {
	policies, more, err := s.Policies(ctx, p, false)
	return listOf(policies, more, toPolicy), err
}

func listUserPolicies(ctx context.Context, s *service.Session, in *struct {
	Held
	Effective bool `query:"effective" doc:"Those of the user's groups too."`
},
) (*reply[wire.List[wire.Policy]], error) {
	policies, more, err := s.Policies(ctx, in.directoryPage(auth.Users.Named(in.ID)), in.Effective)
	return listOf(policies, more, toPolicy), err
}

func getGroupACL(ctx context.Context, s *service.Session, in *One) (*reply[wire.ACL], error) {
	level, err := s.Level(ctx, in.ID)
	return replyWith(wire.ACL{Permission: level}), err
}

func setGroupACL(ctx context.Context, s *service.Session, in *struct {
	One
	Body wire.ACL
},
) (*none, error) {
	return nil, s.SetLevel(ctx, in.ID, in.Body.Permission)
}
