package hub

import (
	"strings"

	"varve.example/varve/internal/audit"
)

func showAudit(v *visit) (_ any, err error) {
	v.Title = "Audit log"
	typed := func(name string) string { return strings.TrimSpace(v.Param(name)) }
	q := audit.Query{
		User: typed("user"), Repository: typed("repo"), Operation: typed("operation"),
		NoWrites: typed("only") == "refusals", NoRefusals: typed("only") == "writes", After: v.Param("after"), Limit: pageSize,
	}
	if q.Since, q.Until, err = v.days(); err != nil {
		return nil, err
	}
	events, next, err := v.session.Audit(v.ctx, q)
	if next != "" {
		v.Next = v.Here("after", next)
	}
	return events, err
}
