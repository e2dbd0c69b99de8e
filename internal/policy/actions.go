package policy

// Action is something that a statement allows or denies.
type Action string

// The actions that are checked. Their names are lakeFS's, but for ImportHistory,
// ManageChecks, ApprovePull, Collect, Purge, CheckRepository, ReadAuditLog and CreateBackup.
const (
	ListRepositories  Action = "fs:ListRepositories"
	CreateRepository  Action = "fs:CreateRepository"
	ReadRepository    Action = "fs:ReadRepository"
	UpdateRepository  Action = "fs:UpdateRepository"
	DeleteRepository  Action = "fs:DeleteRepository"
	AttachNamespace   Action = "fs:AttachStorageNamespace"
	ImportFromStorage Action = "fs:ImportFromStorage"
	ImportCancel      Action = "fs:ImportCancel"
	// ImportHistory lets a migration state the ids, authors and ETags of what it copies.
	ImportHistory Action = "fs:ImportHistory"

	ListObjects  Action = "fs:ListObjects"
	ReadObject   Action = "fs:ReadObject"
	WriteObject  Action = "fs:WriteObject"
	DeleteObject Action = "fs:DeleteObject"

	ListBranches Action = "fs:ListBranches"
	ReadBranch   Action = "fs:ReadBranch"
	CreateBranch Action = "fs:CreateBranch"
	DeleteBranch Action = "fs:DeleteBranch"
	RevertBranch Action = "fs:RevertBranch"
	ListTags     Action = "fs:ListTags"
	ReadTag      Action = "fs:ReadTag"
	CreateTag    Action = "fs:CreateTag"
	DeleteTag    Action = "fs:DeleteTag"
	ListCommits  Action = "fs:ListCommits"
	ReadCommit   Action = "fs:ReadCommit"
	CreateCommit Action = "fs:CreateCommit"

	GetProtection Action = "branches:GetBranchProtectionRules"
	SetProtection Action = "branches:SetBranchProtectionRules"
	ReadRuns      Action = "ci:ReadAction"
	// ManageChecks is for changing the checks and hooks of a protected branch, and for overriding any.
	ManageChecks Action = "ci:ManageChecks"

	ListPulls   Action = "pr:ListPullRequests"
	ReadPull    Action = "pr:ReadPullRequest"
	WritePull   Action = "pr:WritePullRequest"
	ApprovePull Action = "pr:ApprovePullRequest"

	GetRetention    Action = "retention:GetGarbageCollectionRules"
	SetRetention    Action = "retention:SetGarbageCollectionRules"
	Collect         Action = "retention:CollectGarbage"
	Purge           Action = "retention:PurgeObject"
	CheckRepository Action = "retention:CheckRepository"

	ListUsers         Action = "auth:ListUsers"
	ReadUser          Action = "auth:ReadUser"
	CreateUser        Action = "auth:CreateUser"
	DeleteUser        Action = "auth:DeleteUser"
	ListGroups        Action = "auth:ListGroups"
	ReadGroup         Action = "auth:ReadGroup"
	CreateGroup       Action = "auth:CreateGroup"
	DeleteGroup       Action = "auth:DeleteGroup"
	AddGroupMember    Action = "auth:AddGroupMember"
	RemoveGroupMember Action = "auth:RemoveGroupMember"
	ListPolicies      Action = "auth:ListPolicies"
	ReadPolicy        Action = "auth:ReadPolicy"
	CreatePolicy      Action = "auth:CreatePolicy"
	UpdatePolicy      Action = "auth:UpdatePolicy"
	DeletePolicy      Action = "auth:DeletePolicy"
	AttachPolicy      Action = "auth:AttachPolicy"
	DetachPolicy      Action = "auth:DetachPolicy"
	ListCredentials   Action = "auth:ListCredentials"
	ReadCredentials   Action = "auth:ReadCredentials"
	CreateCredentials Action = "auth:CreateCredentials"
	DeleteCredentials Action = "auth:DeleteCredentials"
	CreateBackup      Action = "auth:CreateBackup"
	ReadAuditLog      Action = "auth:ReadAuditLog"
)

// services are what an action may start with. A policy written for lakeFS may
// name actions that Varve never checks.
var services = []string{"fs", "auth", "ci", "retention", "branches", "pr", "catalog", "admin", "audit"}

// branchWrites are the actions that are checked with a branch.
var branchWrites = []Action{WriteObject, DeleteObject, CreateCommit, RevertBranch, CreateBranch, DeleteBranch, ImportCancel, ManageChecks, ApprovePull}

// inRepository are the actions that are checked with a repository or something in it.
var inRepository = []Action{
	ListRepositories, CreateRepository, ReadRepository, UpdateRepository, DeleteRepository, ImportCancel, ImportHistory,
	ListObjects, ReadObject, WriteObject, DeleteObject, ListBranches, ReadBranch, CreateBranch, DeleteBranch, RevertBranch,
	ListTags, ReadTag, CreateTag, DeleteTag, ListCommits, ReadCommit, CreateCommit, GetProtection, SetProtection, ReadRuns, ManageChecks,
	ListPulls, ReadPull, WritePull, ApprovePull, GetRetention, SetRetention, Collect, Purge, CheckRepository,
}

// Everything is the resource of actions that are about nothing in particular.
const Everything = "*"

// Repository returns a repository's ARN.
func Repository(name string) string { return "arn:lakefs:fs:::repository/" + name }

// Object returns the ARN of a path, at every ref.
func Object(repo, path string) string { return Repository(repo) + "/object/" + path }

// Branch returns a branch's ARN.
func Branch(repo, name string) string { return Repository(repo) + "/branch/" + name }

// Tag returns a tag's ARN.
func Tag(repo, name string) string { return Repository(repo) + "/tag/" + name }

// Namespace returns the ARN of a place in storage.
func Namespace(uri string) string { return "arn:lakefs:fs:::namespace/" + uri }

// Auth returns the ARN of a "user", "group" or "policy".
func Auth(kind, name string) string { return "arn:lakefs:auth:::" + kind + "/" + name }
