package joins

import (
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/query"
	"varve.example/varve/internal/sqltext"
)

func canBeKey(typ string) bool { return typ != "BOOLEAN" && typ != "INTERVAL" && !query.IsNested(typ) }

func hasPoint(typ string) bool {
	return typ == "FLOAT" || typ == "DOUBLE" || strings.HasPrefix(typ, "DECIMAL")
}

// asText is SQL for a value as it is compared across types. 7, '7' and the 7.0 that pandas writes in a column with nulls
// are all alike, and '007' is not: text is never made a number.
func asText(value, typ string) string {
	switch {
	case typ == "VARCHAR":
		return value
	case hasPoint(typ):
		return "regexp_replace(CAST(" + value + " AS VARCHAR), '[.]0+$', '')"
	}
	return "CAST(" + value + " AS VARCHAR)"
}

// isOrdinaryNumber reports whether a type can be compared with any other of its kind, without a cast that could fail.
func isOrdinaryNumber(typ string) bool {
	return slices.Contains([]string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DOUBLE"}, strings.TrimPrefix(typ, "U")) || strings.HasPrefix(typ, "DECIMAL(18,")
}

func joinQuery(own, other *column) string {
	a, b := "a."+sqltext.Quote(own.Name), "b."+sqltext.Quote(other.Name)
	if own.Type != other.Type && (!isOrdinaryNumber(own.Type) || !isOrdinaryNumber(other.Type)) {
		a, b = asText(a, own.Type), asText(b, other.Type)
	}
	return fmt.Sprintf("SELECT * FROM %s a JOIN %s b ON %s = %s", own.of.from(own.of.Place), other.of.from(own.of.Place), a, b)
}

// from names the table in a query that runs at a place.
func (t *subject) from(at Place) string {
	if t.Place == at && !strings.Contains(t.name, "://") {
		return sqltext.Literal(t.name)
	}
	return sqltext.Literal("varve://" + t.Repo.Name + "/" + t.Ref + "/" + t.name)
}
