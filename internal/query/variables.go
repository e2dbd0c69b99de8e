package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"varve.example/varve/internal/fault"
	"varve.example/varve/internal/query/parse"
	"varve.example/varve/internal/sqltext"
)

const (
	// databaseVariable has the name by which the repository was chosen. No user can spell it.
	databaseVariable = "database"
	// The limits of a connection's variables: how many, and the bytes of each.
	maxVariables, maxVariable = 1000, 64 << 10
	// collation is the only one that there is.
	collation = "utf8mb4_0900_bin"
)

// systemVariables has what MySQL's clients ask for. Most may be set, and mean nothing.
var systemVariables = func() map[string]token {
	all := map[string]token{}
	for name, value := range map[string]int64{
		"auto_increment_increment": 1, "auto_increment_offset": 1, "lower_case_table_names": 2, "max_allowed_packet": 64 << 20, "max_connections": 500,
		"net_buffer_length": 16384, "net_read_timeout": 60, "net_write_timeout": 60, "wait_timeout": 28800, "interactive_timeout": 28800, "performance_schema": 0,
		"query_cache_size": 0, "transaction_read_only": 0, "tx_read_only": 0, "read_only": 0, "foreign_key_checks": 0, "unique_checks": 0, "sql_notes": 1,
		"sql_log_bin": 0, "sql_auto_is_null": 0, "sql_safe_updates": 0, "sql_quote_show_create": 1, "max_execution_time": 0, "note_verbosity": 0, "autocommit": 1,
	} {
		all[name] = sqltext.Int(value)
	}
	for name, value := range map[string]string{
		"version": ServerVersion, "version_comment": "Varve", "license": "", "init_connect": "", "query_cache_type": "OFF", "gtid_purged": "", "gtid_mode": "OFF",
		"sql_mode": "ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,PIPES_AS_CONCAT", "time_zone": "+00:00", "system_time_zone": "UTC", "default_storage_engine": "InnoDB",
		"transaction_isolation": "REPEATABLE-READ", "tx_isolation": "REPEATABLE-READ", "collation_connection": collation, "collation_server": collation,
		"collation_database": collation, "character_set_client": "utf8mb4", "character_set_connection": "utf8mb4", "character_set_results": "utf8mb4",
		"character_set_server": "utf8mb4", "character_set_database": "utf8mb4", "character_set_system": "utf8mb4",
	} {
		all[name] = sqltext.Text(value)
	}
	return all
}()

// SetID sets what CONNECTION_ID() gives.
func (c *Conn) SetID(id uint32) { c.state.ID = id }

// variableName returns "@name" for a user's variable, and "@@name" for one of the system's.
func variableName(written string) string {
	name, system := strings.CutPrefix(strings.ToLower(written), "@@")
	if !system {
		return name
	}
	for _, scope := range []string{"session.", "global.", "local."} {
		name = strings.TrimPrefix(name, scope)
	}
	return "@@" + name
}

func (c *Conn) variable(name string) (_ token, known bool) {
	if name == "@@autocommit" && !c.state.Autocommit {
		return sqltext.Int(0), true
	}
	if value, set := c.variables[name]; set {
		return value, true
	}
	if value, is := systemVariables[strings.TrimPrefix(name, "@@")]; is {
		return value, true
	}
	return sqltext.Null(), !strings.HasPrefix(name, "@@")
}

func (c *Conn) hasMode(mode string) bool {
	modes, _ := c.variable("@@sql_mode")
	return slices.Contains(strings.Split(strings.ToUpper(modes.Text), ","), mode)
}

// substitute puts values in place of variables, and of the functions that ask about the connection.
func (r *run) substitute(ctx context.Context, ts tokens) (tokens, error) {
	var out tokens // nil while nothing has changed
	for i := 0; i < len(ts); i++ {
		value, end, err := r.valueAt(ctx, ts, i)
		if err != nil {
			return nil, r.s.Blame(ts[i], err)
		}
		if end > i && out == nil {
			out = append(make(tokens, 0, len(ts)), ts[:i]...)
		}
		if end > i {
			out, i = append(out, value.In(ts[i:end]...)), end-1
		} else if out != nil {
			out = append(out, ts[i])
		}
	}
	if out == nil {
		return ts, nil
	}
	return out, nil
}

// valueAt returns an end of 0 if there is no such thing at an index.
func (r *run) valueAt(ctx context.Context, ts tokens, i int) (value token, end int, _ error) {
	t := ts[i]
	if t.Kind == sqltext.Variable {
		value, known := r.variable(variableName(t.Text))
		if !known {
			return value, 0, invalid("unknown system variable %.80s", t.Text)
		}
		return value, i + 1, nil
	}
	if t.Kind != sqltext.Word || !ts.At(i+1).Is("(") || ts.At(i-1).Is(".", "INTO", "TABLE", "EXISTS", "CALL") {
		return value, 0, nil
	}
	if t.Is("HASHOF", "DOLT_HASHOF") && ts.At(i+2).Kind == sqltext.String && ts.At(i+3).Is(")") {
		grant, err := r.grant(ctx, r.state.Repo)
		if err != nil {
			return value, 0, err
		}
		ref := ts[i+2].Text
		if steps, isHead := cutHead(ref); isHead {
			ref = strings.TrimRight(r.state.Ref, "@$") + steps
		}
		c, err := grant.Resolve(ctx, ref)
		if err != nil {
			return value, 0, err
		}
		return sqltext.Text(c.ID.String()), i + 4, nil
	}
	switch {
	case !ts.At(i + 2).Is(")"):
		return value, 0, nil
	case t.Is("DATABASE", "SCHEMA", "CURRENT_DATABASE", "CURRENT_SCHEMA"):
		value = cmp.Or(r.variables[databaseVariable], sqltext.Null())
	case t.Is("ACTIVE_BRANCH") && r.state.Ref != "":
		value = sqltext.Text(r.state.Ref)
	case t.Is("USER", "CURRENT_USER", "SESSION_USER", "SYSTEM_USER"):
		value = sqltext.Text(r.caller.Name())
	case t.Is("VERSION") && r.state.Dialect.MySQL, t.Is("DOLT_VERSION"):
		value = sqltext.Text(ServerVersion)
	case t.Is("LAST_INSERT_ID"):
		value = sqltext.Int(r.insertID)
	case t.Is("ROW_COUNT"):
		value = sqltext.Int(r.affected)
	case t.Is("CONNECTION_ID"):
		value = sqltext.Int(int64(r.state.ID))
	default:
		return value, 0, nil
	}
	return value, i + 3, nil
}

func (r *run) set(ctx context.Context, in *parse.Reader) error {
	in.Need("SET")
	if !r.state.Dialect.MySQL && !in.Rest.At(0).Is("AUTOCOMMIT") {
		return unsupported("the engine's settings cannot be changed")
	}
	if in.Take("TRANSACTION", "SESSION TRANSACTION", "GLOBAL TRANSACTION") {
		if in.Rest.Index("SERIALIZABLE", "ONLY") < len(in.Rest) {
			r.warn("every transaction has snapshot isolation, and may write")
		}
		return nil
	}
	for _, part := range in.Until().Split() {
		item := in.Within(part)
		if item.Take("NAMES", "CHARACTER SET", "CHARSET") {
			if name := strings.ToLower(item.Rest.At(0).Text); !strings.HasPrefix(name, "utf8") && name != "binary" && name != "default" {
				r.warn("text is always UTF-8, and not " + name)
			}
			continue
		}
		item.Take("SESSION", "GLOBAL", "LOCAL")
		name := item.Rest.At(0).Text
		if item.Rest.At(0).Kind == sqltext.Variable {
			item.Rest = item.Rest[1:]
		} else {
			name = "@@" + item.Name().Text
		}
		item.Need("=", ":=", "TO")
		expression, err := r.substitute(ctx, item.Some("a value"))
		if err = cmp.Or(item.End(), err); err != nil {
			return err
		}
		value := sqltext.Text(expression[0].Text)
		switch first := expression[0]; {
		case len(expression) > 1 || first.Kind != sqltext.Word || first.Is("NULL"):
			value, err = r.valueOf(ctx, expression)
		case first.Is("TRUE"):
			value = sqltext.Int(1)
		case first.Is("FALSE"):
			value = sqltext.Int(0)
		case first.Is("DEFAULT"):
			value = cmp.Or(systemVariables[strings.TrimPrefix(variableName(name), "@@")], sqltext.Null())
		}
		if err == nil {
			err = r.setVariable(ctx, variableName(name), token{Kind: value.Kind, Text: strings.Clone(value.Text)})
		}
		if err != nil {
			return err
		}
	}
	return in.End()
}

func (r *run) setVariable(ctx context.Context, name string, value token) error {
	text := strings.ToUpper(value.Text)
	switch _, known := r.variable(name); {
	case len(r.variables) > maxVariables || len(name)+len(value.Text) > maxVariable:
		return fault.New(fault.TooLarge, "a connection may have %d variables of %d KiB", maxVariables, maxVariable>>10)
	case !known:
		r.warn(fmt.Sprintf("%.80s means nothing here", name))
	case name == "@@autocommit":
		on := slices.Contains([]string{"1", "ON", "TRUE"}, text)
		if !on && !slices.Contains([]string{"0", "OFF", "FALSE"}, text) {
			return invalid("autocommit is 0 or 1")
		}
		if was := r.state.Autocommit; on && !was {
			r.state.Autocommit = true
			return r.commit(ctx, false)
		}
		r.state.Autocommit = on
		return nil
	case name == "@@time_zone" && !slices.Contains([]string{"+00:00", "UTC", "SYSTEM"}, text):
		r.warn("the time zone is always UTC")
		return nil
	}
	r.variables[strings.Clone(name)] = value
	if r.state.Dialect.MySQL {
		r.state.Dialect.ANSIQuotes, r.state.Dialect.NoEscapes = r.hasMode("ANSI_QUOTES") || r.hasMode("ANSI"), r.hasMode("NO_BACKSLASH_ESCAPES")
	}
	return nil
}
