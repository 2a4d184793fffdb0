{{ config(location=lake_path('housing'), tags=['domain:housing']) }}

select
    tenancy_id as agreement_id,
    ward_code,
    weekly_rent as rent,
    starts_on
from {{ ref('tenancies__agreements') }}
where ends_on = date '9999-12-31'
