{{ config(location=lake_path('transport')) }}

select arrival_id as journey_id, ward_code, recorded_at as seen_at, 'bus' as mode
from {{ ref('buses__arrivals') }}

union all

select ticket_no, ward_code, started_at, 'car'
from {{ ref('parking__sessions') }}
