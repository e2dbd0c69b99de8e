# One command to a line. Their answers must not depend on the day.
varve audit --json
varve repo list --json
varve user show ana --json
varve group show audit --json
varve policy show etl --json
varve key list --user ana --json
varve branch list varve://lake --json
varve branch rules varve://lake --json
varve tag list varve://lake --json
varve retention show lake --json
varve log varve://lake/main --json
varve log varve://trial/main --json
varve ls -r varve://lake/main --json
varve ls -r varve://reports/main --json
varve status varve://lake/work --json
varve status varve://reports/main --json
varve cat varve://lake/v1/customers.csv varve://lake/main/customers.csv varve://lake/work/staged.csv
varve cat varve://lake/main/big/counted.txt varve://reports/main/counted.txt | cksum
! varve cat varve://lake/work@/private.txt 2>&1
varve diff varve://lake/v1 main --rows --path customers.csv --json
varve sql varve://lake/main "SELECT * FROM orders JOIN customers ON customer = customers.id ORDER BY orders.id" --json
varve sql varve://lake/main "SELECT * FROM blame(customers) ORDER BY id" --json
varve sql varve://reports/main "SELECT * FROM names" --json
varve sql varve://lake/main "SHOW CREATE TABLE orders" --json
varve check varve://lake/main --json
varve pr list varve://lake --json
varve pr show varve://lake 1 --json
varve pr diff varve://lake 2 --json
varve hook runs varve://lake --json
varve hook log varve://lake $(varve hook runs varve://lake -n 1 | cut -d ' ' -f 1) --json
varve stale varve://lake/main --all --json
varve lineage varve://lake/main/customers.csv --recorded --json
varve lineage varve://lake/main/lines.txt --recorded --json
varve metrics varve://lake/main --json
request GET /lfs/lake/locks
request GET /lfs/lake/objects/2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881
request GET /dvc/lake/files/md5/9d/d4e461268c8034f5c8564e155c67a6
