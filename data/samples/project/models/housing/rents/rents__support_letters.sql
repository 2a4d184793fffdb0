{{ config(location=lake_path('housing')) }}

select
    case_account as letter_reference,
    cast(charge as integer) as charge,
    owed
from {{ ref('rents__support_cases') }}
