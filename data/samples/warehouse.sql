-- The raw tables. Values come from hashes of the row number, so every run gives the same rows.
-- Times are naive UTC, and end at the samples' fixed "now".
create temp macro sample_now() as timestamp '2026-03-10 09:30:00';
create temp macro history_start() as timestamp '2025-09-08 00:00:00';
create temp macro pick(n, salt, size) as cast(md5_number(n || salt) % cast(size as uhugeint) as integer);
create temp macro one_of(n, salt, choices) as choices[1 + pick(n, salt, len(choices))];
create temp macro ward(n) as printf('W%02d', 1 + pick(n, 'ward', 12));
create temp macro born(n, youngest, oldest) as
    date '2026-01-01' - youngest * 365 - pick(n, 'born', (oldest - youngest) * 365);

create temp macro is_bank_holiday(moment) as
    cast(moment as date) in (date '2025-12-25', date '2025-12-26', date '2026-01-01');

-- The percentage of a feed's possible rows that come on a day. It varies from week to week and
-- from day to day, and drops at weekends and over Christmas.
create temp macro busyness(feed, day) as
    (60 + pick(week(day), feed, 15) + pick(day, feed, 25))
    * case when isodow(day) > 5 then 0.7 else 1 end
    * case when day between date '2025-12-22' and date '2026-01-02' then 0.6 else 1 end;

-- From 1 to `most_rows` rows for every `step` of history, each up to `spread` seconds after it.
create temp macro ticks(feed, step, most_rows, spread) as table
    with numbered as (
        select row_number() over (order by tick, copy) as n, tick
        from range(history_start(), sample_now(), step) as steps(tick), range(most_rows) as copies(copy)
        where copy = 0 or pick(tick || copy, feed, 100) < busyness(feed, cast(tick as date))
    )
    select n, tick + to_seconds(pick(n, 'second', spread)) as moment from numbered;

create schema raw;

-- Hourly, with one outage in November. The inspection dates lie in the future.
create table raw.bus_arrivals as
select n as arrival_id, 1 + pick(n, 'route', 6) as route_id, ward(n) as ward_code,
    pick(n, 'boardings', 30) as boardings, moment as recorded_at,
    cast(moment as date) + 30 + pick(n, 'inspection', 300) as next_inspection_due,
    timestamp '2025-09-01 12:00:00' as timetable_printed_at
from ticks('buses', interval 1 hour, 5, 300)
where moment <= sample_now() and moment not between '2025-11-18 06:00' and '2025-11-18 21:00'
order by moment;

-- Office hours, closed on bank holidays. Due dates run ahead, and few requests are escalated.
create table raw.repair_requests as
select n as request_id, 1 + pick(n, 'tenancy', 900) as tenancy_ref, ward(n) as ward_code,
    one_of(n, 'trade', ['plumbing', 'electrical', 'roofing', 'damp']) as trade, moment as logged_at,
    cast(moment as date) + 28 as due_date,
    case when pick(n, 'escalated', 25) = 0 and moment < sample_now() - interval 2 day
        then moment + interval 2 day end as escalated_at
from ticks('repairs', interval 1 hour, 6, 3600)
where moment <= sample_now() and isodow(moment) <= 5 and hour(moment) between 9 and 16
    and not is_bank_holiday(moment)
order by moment;

-- Business days, as a DATE: yesterday's marks land today.
create table raw.school_attendance as
select n % 40 as pupil_id, 1 + n % 8 as school_id, one_of(n % 40, 'gender', ['F', 'M']) as gender,
    pick(n, 'present', 20) > 0 as present, cast(moment as date) as attendance_date,
    born(n % 40, 5, 16) as pupil_born_on
from ticks('schools', interval 1 day, 40, 1)
where cast(moment as date) < cast(sample_now() as date) and isodow(moment) <= 5
    and not is_bank_holiday(moment)
order by n;

-- Weekly, early on Mondays.
create table raw.bin_collections as
select n as round_id, ward(n) as ward_code, one_of(n, 'stream', ['refuse', 'recycling']) as stream,
    cast(4 + pick(n, 'tonnes', 600) / 100 as decimal(6, 2)) as tonnes,
    moment + to_minutes(330 + pick(cast(moment as date), 'weighed', 90)) as weighed_at
from ticks('bins', interval 7 day, 30, 1200)
order by moment;

-- Stalled 19 days ago. One mistyped row would make max() look fresh for ever.
create table raw.clinic_visits as
select n as visit_id, ward(n) as ward_code,
    one_of(n, 'service', ['vaccination', 'minor injury', 'dental']) as service,
    pick(n, 'wait', 70) as minutes_waited, born(n, 1, 90) as date_of_birth,
    case when n = 500 then timestamp '9999-12-31' else moment end as checked_in_at
from ticks('clinics', interval 1 hour, 3, 3600)
where moment < sample_now() - interval 19 day
order by moment;

-- Continuous, in epoch milliseconds. The ticket numbers only look like epoch seconds.
create table raw.parking_sessions as
select 1700000000 + n as ticket_no, ward(n) as ward_code,
    cast(1 + pick(n, 'fee', 8) / 2 as decimal(4, 2)) as fee,
    cast(pick(n, 'surcharge', 2) as decimal(4, 2)) as surcharge, epoch_ms(moment) as started_ms
from ticks('parking', interval 3 hour, 20, 10800)
where moment <= sample_now()
order by moment;

-- Daily, with the time as text, and three days lost in January.
create table raw.rent_payments as
select n as payment_id, 1 + pick(n, 'tenancy', 900) as tenancy_ref,
    cast(60 + pick(n, 'amount', 90) as decimal(6, 2)) as amount,
    strftime(moment + to_minutes(280 + pick(cast(moment as date), 'bank', 50)), '%Y-%m-%d %H:%M:%S') as received
from ticks('rents', interval 1 day, 28, 1800)
where moment not between '2026-01-20' and '2026-01-23'
order by moment;

-- A nightly load. Open tenancies end on a sentinel date.
create table raw.tenancies as
select n as tenancy_ref, ward(n) as ward_code,
    cast(80 + pick(n, 'rent', 70) as decimal(6, 2)) as weekly_rent, born(n, 18, 85) as tenant_born_on,
    cast(moment as date) + pick(n, 'start', 45) as starts_on,
    case when pick(n, 'ended', 10) = 0 then cast(moment as date) + 365 else date '9999-12-31' end as ends_on,
    date_trunc('day', moment) + interval 2 hour + to_seconds(pick(cast(moment as date), 'load', 900)) as _loaded_at
from ticks('tenancies', interval 1 day, 7, 1)
order by n;

-- Static: one bulk stamp, dates long past, and no dates at all.
create table raw.wards as
select printf('W%02d', n) as code,
    ['Alder', 'Birch', 'Cedar', 'Damson'][1 + n % 4] || [' Vale', ' Cross', ' Quay'][1 + n % 3] as name,
    6000 + pick(n, 'population', 9000) as population, timestamp '2024-05-02 14:00:00' as last_update
from range(1, 13) as numbers(n);

create table raw.schools as
select n as school_id, 'Wrenshire School ' || n as name,
    one_of(n, 'phase', ['primary', 'secondary']) as phase, ward(n) as ward_code, born(n, 12, 100) as opened_on
from range(1, 9) as numbers(n);

create table raw.bus_routes as
select n as route_id, 'Route ' || n as route_name, one_of(n, 'operator', ['County', 'Coast']) as operator
from range(1, 7) as numbers(n);

-- Empty.
create table raw.flood_claims (claim_id bigint, ward_code varchar, amount decimal(8, 2), submitted_at timestamp);
