# Work goes on where it was left.
L=varve://lake
sound() { for repo in lake trial reports; do varve fsck $repo --data; done; }
sound
varve pr merge $L 2
varve commit $L/work -m Copies --json | grep -q 'varve.sources.*staged.csv'
varve branch create $L/more
varve sql $L/more "INSERT INTO orders (customer) VALUES (2) RETURNING id" --format csv | grep -qx 4
varve repro $L/more/lines.txt < /dev/null # whose seal holds, or it would ask
varve cat $L/more/lines.txt | grep -q 3
request POST /api/v1/lineage '{"eventType": "FAIL", "eventTime": "2026-01-01T00:00:00Z", "producer": "https://example.com",
	"job": {"namespace": "etl", "name": "count"}, "run": {"runId": "00000000-0000-4000-8000-000000000002"}}'
varve search Aron --json | grep -q 'Spell Aron'
varve gc --grace 0s --yes
varve gc --grace 0s --yes
sound
