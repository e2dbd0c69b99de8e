package hub

import "varve.example/varve/internal/fault"

// routes returns the pages by their paths below Base. Refs, objects' paths and users' names go in
// the query: browsers and proxies would rewrite a path that holds "//" or "..".
func routes() map[string]page {
	const in = "r/{repo}/"
	return map[string]page{
		"":       {show: func(*visit) (any, error) { return nil, fault.New(fault.NotFound, "there is no such page") }},
		"login":  {template: "login", show: showLogin, do: actions{"login": logInByKey, "logout": logOut}, public: true},
		"{$}":    {template: "repos", tab: "repos", show: showRepos},
		"new":    {template: "new", tab: "repos", show: titled("New repository"), do: actions{"create": createRepo}},
		"search": {template: "search", tab: "search", show: showSearch},

		"r/{repo}":     {show: showFrontPage},
		in + "{$}":     {show: showFrontPage},
		in + "files":   {template: "files", tab: "files", show: showFiles, do: actions{"delete": deleteFile}},
		in + "raw":     {show: download},
		in + "upload":  {template: "upload", tab: "files", show: titled("Upload"), do: actions{"upload": upload}},
		in + "columns": {template: "columns", tab: "files", show: showColumns},
		in + "blame":   {template: "blame", tab: "files", show: showBlame, do: actions{"key": declareKey}},
		in + "history": {template: "history", tab: "files", show: showCommits},
		in + "charts":  {template: "charts", tab: "files", show: showCharts},
		in + "ingest":  {template: "ingest", tab: "files", show: showIngest, do: actions{"preview": previewIngest, "apply": applyIngest}},
		in + "refs":    {template: "refs", tab: "branches", show: showRefChoice},

		in + "changes":  {template: "changes", tab: "changes", show: showChanges, do: actions{"commit": commitChanges, "discard": discardChanges}},
		in + "commits":  {template: "commits", tab: "commits", show: showCommits},
		in + "commit":   {template: "commit", tab: "commits", show: showCommit, do: actions{"revert": revertCommit}},
		in + "branches": {template: "branches", tab: "branches", show: showBranches, do: actions{"create": createBranch, "delete": deleteBranch}},
		in + "tags":     {template: "tags", tab: "branches", show: showTags, do: actions{"create": createTag, "delete": deleteTag}},
		in + "compare":  {template: "compare", tab: "branches", show: showComparison, do: actions{"open": openPull}},
		in + "diff":     {template: "diff", tab: "commits", show: showDiff},
		in + "merge":    {template: "merge", tab: "branches", show: showMerge, do: actions{"merge": merge}},
		in + "fork":     {template: "fork", show: titled("Fork"), do: actions{"fork": forkRepo}},

		in + "pulls": {template: "pulls", tab: "pulls", show: showPulls},
		in + "pulls/{pull}": {template: "pull", tab: "pulls", show: showPull, do: actions{
			"comment": commentOnPull, "approve": approvePull, "unapprove": unapprovePull, "edit": editPull, "close": closePull, "reopen": reopenPull, "offer": offerAgain,
		}},
		in + "pulls/{pull}/changes": {template: "pullchanges", tab: "pulls", show: showPullChanges},
		in + "pulls/{pull}/checks":  {template: "pullchecks", tab: "pulls", show: showPullChecks},
		in + "pulls/{pull}/merge":   {template: "merge", tab: "pulls", show: showMerge, do: actions{"merge": merge}},
		in + "checks":               {template: "checks", tab: "checks", show: showChecks},
		in + "runs":                 {template: "runs", tab: "checks", show: showRuns},
		in + "runs/{run}":           {template: "run", tab: "checks", show: showRun},

		in + "sql":     {template: "sql", tab: "sql", show: showSQL, do: actions{"run": runSQL}},
		in + "export":  {show: exportResult},
		in + "lineage": {template: "lineage", tab: "lineage", show: showLineage},
		in + "connect": {template: "connect", show: showConnect},

		in + "protection": {template: "protection", tab: "settings", show: showProtection, do: actions{"add": protect, "remove": unprotect}},
		in + "retention":  {template: "retention", tab: "settings", show: showRetention, do: actions{"default": setDefaultRetention, "add": addRetention, "remove": removeRetention}},
		in + "storage":    {template: "storage", tab: "settings", show: showStorage},
		in + "delete":     {template: "delete", tab: "settings", show: showDeletion, do: actions{"delete": deleteRepo}},

		"admin/users":    {template: "users", tab: "users", show: showUsers, do: actions{"create": createUser}},
		"admin/user":     {template: "user", tab: "users", show: showUser, do: userActions()},
		"admin/groups":   {template: "groups", tab: "groups", show: showGroups, do: actions{"create": createGroup}},
		"admin/group":    {template: "group", tab: "groups", show: showGroup, do: groupActions()},
		"admin/policies": {template: "policies", tab: "policies", show: showPolicies},
		"admin/policy":   {template: "policy", tab: "policies", show: showPolicy, do: actions{"save": savePolicy, "delete": deletePolicy}},
		"admin/audit":    {template: "audit", tab: "audit", show: showAudit},
	}
}

// titled shows a page that needs no data.
func titled(title string) func(*visit) (any, error) {
	return func(v *visit) (any, error) {
		v.Title = title
		return nil, nil
	}
}
