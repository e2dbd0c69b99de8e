name: review files
on:
  pre-commit:
  pre-merge:
    branches: [main]
hooks:
  - id: no_temporary_files
    type: lua
    properties:
      script: |
        local lakefs, hook, strings = require("lakefs"), require("hook"), require("strings")

        local function changes(after)
          if action.source_ref == action.branch_id then
            return lakefs.diff_branch(action.repository_id, action.branch_id, after)
          end
          return lakefs.diff_refs(action.repository_id, action.branch_id, action.source_ref, after)
        end

        local after = ""
        repeat
          local status, page = changes(after)
          if status ~= 200 then hook.fail("could not list the changes: status " .. status) end
          for _, change in ipairs(page.results) do
            print(change.type .. " " .. change.path)
            if change.type ~= "removed" and strings.has_suffix(change.path, ".tmp") then
              hook.fail(change.path .. " is a temporary file; remove it")
            end
          end
          after = page.pagination.next_offset
        until not page.pagination.has_more
        print("No temporary files.")
