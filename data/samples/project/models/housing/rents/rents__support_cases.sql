{{ config(location=lake_path('housing')) }}

select
    arrears_account as case_account,
    ward_code,
    weekly_charge as charge,
    owed
from {{ ref('rents__arrears') }}
where owed > 20
