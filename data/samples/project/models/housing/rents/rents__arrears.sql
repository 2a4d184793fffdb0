{{ config(location=lake_path('housing'), tags=['finance']) }}

select
    account_id as arrears_account,
    ward_code,
    weekly_charge,
    balance as owed
from {{ ref('rents__accounts') }}
where balance > 0
