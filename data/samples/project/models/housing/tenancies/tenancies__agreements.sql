{{ config(location=lake_path('housing'), tags=['domain:housing']) }}

select
    tenancy_ref as tenancy_id,
    ward_code,
    weekly_rent,
    tenant_born_on,
    starts_on,
    ends_on,
    _loaded_at
from {{ source('raw', 'tenancies') }}
