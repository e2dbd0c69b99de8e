# The commands that made the folder data. $DOWN is a URL that answers 503.
L=varve://lake
varve repo create lake
printf 'id;name;balance\r\n1;Zoë;1.234,50\r\n2;Ngozi;7,00\r\n3;Aaron;0,25\r\n' > customers.csv
varve cp customers.csv $L/main/ --content-type text/csv --meta owner=sales
varve table key $L/main/customers.csv id
seq 1 30000 > counted.txt
varve cp counted.txt $L/main/big/
varve sql $L/main "CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, customer INT NOT NULL, total DECIMAL(8,2) DEFAULT 0)"
varve sql $L/main "INSERT INTO orders (customer, total) VALUES (1, 12.5), (3, 3), (1, 0.99)"
varve cp - $L/main/_varve/paths.yaml <<END
rules:
  - {path: big, max_size: 1MiB}
END
varve cp - $L/main/_lakefs_actions/tell.yaml <<END
name: tell
on:
  pre-merge:
hooks:
  - {id: say, type: lua, properties: {script: 'print("merging into " .. action.branch_id)'}}
END
varve commit $L/main -m "Load customers and orders" --meta job=1
varve tag create $L/v1 --from main

mkdir outside
echo imported > outside/a.txt
varve import "$PWD/outside" $L/main/outside/ -m Import

# Lineage: a query, a command, a recipe, a job that has ended and one that has not, and a use by another repository.
varve derive $L/main/totals.csv --sql "SELECT customer, sum(total) AS total FROM orders GROUP BY ALL ORDER BY ALL"
varve clone $L/main copy --include totals.csv
(cd copy && varve run -i totals.csv -o lines.txt -p unit=lines --metrics scores.json -- sh -c 'wc -l < totals.csv > lines.txt; echo "{\"loss\": 0.5}" > scores.json')
printf 'Oslo: 4\nLima: 19\nPune: 31\n' > weather.txt
printf 'city,degrees\nOslo,4\nLima,19\n' > example.csv
head -n 2 weather.txt > example.txt
varve table ingest weather.txt $L/main/weather.csv --example-in example.txt --example-out example.csv
varve commit $L/main -m Weather
event() {
	request POST /api/v1/lineage '{"eventType": "'$1'", "eventTime": "2026-01-01T00:00:00Z", "producer": "https://example.com", "job": {"namespace": "etl", "name": "count"},
		"run": {"runId": "00000000-0000-4000-8000-00000000000'$2'"}, "inputs": [{"namespace": "s3://lake", "name": "main/customers.csv"}], "outputs": [{"namespace": "s3://lake", "name": "main/big"}]}'
}
event COMPLETE 1
event START 2
varve repo create reports --layout plain
varve derive varve://reports/main/names.parquet --sql "SELECT name FROM lake.customers ORDER BY id"
varve cp counted.txt varve://reports/main/

# Protection, and pull requests: one merged, one open from a fork.
varve user create ana
varve group add Developers ana
varve group create audit
varve policy create etl --write lake/big --branch 'etl-*'
varve policy attach etl --user ana --group audit
varve key create --user ana --json > key.json
as_ana() {
	VARVE_ACCESS_KEY_ID=$(sed 's/.*"access_key_id":"\([^"]*\)".*/\1/' key.json) VARVE_SECRET_ACCESS_KEY=$(sed 's/.*"secret_access_key":"\([^"]*\)".*/\1/' key.json) "$@"
}
varve branch protect $L/main --approvals 1
varve branch create $L/fix
varve sql $L/fix "UPDATE customers SET name = 'Aron' WHERE id = 3"
varve commit $L/fix -m "Spell Aron"
varve pr create $L/fix main -t "Spell Aron" -d "As he asked."
as_ana varve pr comment $L 1 -m "Looks right"
as_ana varve pr approve $L 1
varve pr merge $L 1
varve repo fork lake trial
varve sql varve://trial/main "DELETE FROM orders WHERE id = 2"
varve commit varve://trial/main -m "Drop an order"
varve pr create varve://trial/main $L/main -t "Drop an order"
as_ana varve pr approve $L 2

# Git LFS and DVC.
request PUT /lfs/lake/objects/2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881?size=1 x
request POST /lfs/lake/locks '{"path": "model.bin"}'
request PUT /dvc/lake/files/md5/9d/d4e461268c8034f5c8564e155c67a6 x

# A purge, a deleted repository, and uncommitted changes that a collection has seen.
varve branch create $L/work
echo private | varve cp - $L/work/private.txt
varve commit $L/work -m Private
varve purge $L/work/private.txt --yes
varve repo create gone
echo gone | varve cp - varve://gone/main/a
varve repo delete gone --yes
varve retention set lake --prefix tmp/=0 --idle 'w*=100000'
varve rm $L/work/private.txt
varve cp $L/main/weather.csv $L/work/copied.csv
varve gc --yes
varve cp $L/main/totals.csv $L/work/staged.csv

# A hook that is yet to succeed.
varve branch create varve://reports/hooked
varve cp - varve://reports/hooked/_lakefs_actions/call.yaml <<END
name: call
on:
  post-commit:
hooks:
  - {id: call, type: webhook, properties: {url: "$DOWN"}}
END
varve commit varve://reports/hooked -m "Call out"
