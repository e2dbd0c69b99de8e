package policy

import "varve.example/varve/internal/wire"

// ToWire returns statements as users write them.
func ToWire(statements []Statement) (out []wire.Statement) {
	for _, s := range statements {
		statement := wire.Statement{Effect: "allow", Action: s.Actions, Resource: s.Resource, Condition: s.Condition}
		if s.Deny {
			statement.Effect = "deny"
		}
		out = append(out, statement)
	}
	return out
}

// FromWire is the reverse. What does not allow denies.
func FromWire(written []wire.Statement) []Statement {
	statements := make([]Statement, len(written))
	for i, in := range written {
		statements[i] = Statement{Deny: in.Effect != "allow", Actions: in.Action, Resource: in.Resource, Condition: in.Condition}
	}
	return statements
}
