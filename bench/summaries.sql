create table t(a, b, c);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 150000)
insert into t select i, hex(randomblob(20)), i % 1000 from n;
create index by_b on t(b);
select count(*) from t x join t y on x.b = y.b group by x.c;
