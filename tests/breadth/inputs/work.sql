create temp table t as with recursive c(n) as (select 1 union all select n + 1 from c where n < 20000)
  select n, n * 7919 % 101 as k, 'row ' || n as name from c;
create index by_k on t(k);
begin;
update t set k = k + 1 where n % 3 = 0;
rollback;
select a.k, count(*), max(b.name) from t a join t b on a.k = b.n group by a.k order by a.k limit 5;
select sum(r) from (select rank() over (partition by k order by name) as r from t) as ranks;
