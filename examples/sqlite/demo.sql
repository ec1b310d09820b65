-- Fills a table, indexes it and asks a question.
create table orders(id integer primary key, customer text, cents integer);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)
insert into orders select i, 'customer ' || (i * 7919 % 500), i * 31 % 9973 from n;
create index by_customer on orders(customer);
select customer, sum(cents) from orders group by customer order by 2 desc limit 3;
