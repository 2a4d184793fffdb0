{{ config(location=lake_path('housing')) }}

select
    tenancies.agreement_id as account_id,
    tenancies.ward_code,
    tenancies.rent as weekly_charge,
    paid.amount as paid,
    tenancies.rent * 4 - paid.amount as balance
from {{ ref('tenancies__current') }} as tenancies
left join {{ ref('rents__paid_to_date') }} as paid on paid.agreement_id = tenancies.agreement_id
