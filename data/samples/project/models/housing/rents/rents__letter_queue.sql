select
    letter_reference as print_reference,
    charge,
    owed
from {{ ref('rents__support_letters') }}
